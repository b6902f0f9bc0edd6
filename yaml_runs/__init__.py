"""Inputs for cobaya-run, and the built-in studies."""
