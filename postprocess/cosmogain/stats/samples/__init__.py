"""Weighted samples: making them from users' objects, their convergence, and the jackknife."""
