"""cobaya likelihoods."""
