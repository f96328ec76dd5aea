"""A run as people look at it: under a detection of communities, within a slice, and sample by sample."""
