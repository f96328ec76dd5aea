"""The tests of the causes: a module for each, and ``verdicts``, which weighs them. Arrays in, values out."""
