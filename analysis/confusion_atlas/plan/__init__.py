"""What to do next: a few actions, ranked by the points of accuracy that each is likely to gain."""
