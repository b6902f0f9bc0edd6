"""A study's folder: its results, its chains, and the work that lets it resume."""
