"""The audit's mathematics: arrays in, values out."""
