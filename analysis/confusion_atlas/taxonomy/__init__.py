"""The class taxonomy that a network has learnt (Horta et al. 2023)."""
