"""Normalised densities, fitted to samples or given in closed form."""
