"""Comparing models: the best fit, its goodness, and the significance of a better one."""
