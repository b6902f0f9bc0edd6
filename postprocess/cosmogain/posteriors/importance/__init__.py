"""Adaptive importance sampling: where to draw next, and what the draws weigh."""
