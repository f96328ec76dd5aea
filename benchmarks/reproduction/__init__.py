"""The two papers' claims, rerun with the product."""
