"""Adaptive importance sampling of a study's targets."""
