"""Where models, datasets, probes and runs are joined together."""
