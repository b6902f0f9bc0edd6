"""Likelihoods of the CMB spectra and of CMB lensing."""
