"""Image folders, named datasets, text and torch datasets, as batches in a fixed order."""
