"""Whether data sets agree."""
