"""The only code that builds or calls a cobaya model."""
