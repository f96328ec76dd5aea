"""Sentences about a run: those that its frames give, ranked together with those of every feature."""
