"""Model specs, checkpoints and the choice of layers."""
