"""The faults that benchmarks/causes.py plants, and the features and networks that it plants them in."""
