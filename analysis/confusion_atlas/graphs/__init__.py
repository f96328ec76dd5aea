"""Metrics, communities, tracking and layout of confusion graphs. Values in, values out."""
