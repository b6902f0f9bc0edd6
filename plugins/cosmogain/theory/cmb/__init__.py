"""The spectra of the cosmic microwave background."""
