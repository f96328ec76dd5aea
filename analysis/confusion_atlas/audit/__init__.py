"""Wrong labels, duplicates and outliers, and the review of them."""
