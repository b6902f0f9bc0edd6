"""Chains of any format, as one type."""
