"""Why two classes are confused, and what would mend it."""
