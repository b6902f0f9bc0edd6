"""What every layer shares: the error type, array types, and reading and writing files."""
