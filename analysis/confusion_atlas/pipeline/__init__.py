"""Where models, datasets, probes and runs are joined together, and every kind of job."""
