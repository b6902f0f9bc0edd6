"""A study's targets, importance sampled together."""
