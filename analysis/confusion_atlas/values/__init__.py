"""Frames, specs, names and errors: what every other folder passes around."""
