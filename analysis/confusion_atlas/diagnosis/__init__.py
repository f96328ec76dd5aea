"""The statistics behind decisions: slices, scores and comparisons. Values in, values out."""
