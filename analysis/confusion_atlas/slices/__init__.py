"""The slices of the samples in which a model fails."""
