"""Activation capture, pooling and the probe solvers. Values in, values out."""
