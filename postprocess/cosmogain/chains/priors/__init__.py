"""A run's prior, as far as its files or its user tell it."""
