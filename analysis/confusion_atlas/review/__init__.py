"""People going through what the audit lists: the lists, their steps, and the tables of what they decided."""
