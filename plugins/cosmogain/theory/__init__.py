"""cobaya theories."""
