"""The evidence from posterior samples."""
