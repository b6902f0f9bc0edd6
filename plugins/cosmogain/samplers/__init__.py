"""cobaya samplers."""
