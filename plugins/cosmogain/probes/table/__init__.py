"""A user's table of measurements as a likelihood."""
