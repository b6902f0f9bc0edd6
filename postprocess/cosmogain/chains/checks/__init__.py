"""Whether columns and runs are what they are taken for."""
