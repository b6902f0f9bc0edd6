"""The matter power spectrum, linear and non-linear, and the growth of structure."""
