"""Why two classes are confused: a module for each cause, and ``verdicts``, which weighs them."""
