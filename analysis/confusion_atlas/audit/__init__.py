"""Wrong labels, duplicates and outliers."""
