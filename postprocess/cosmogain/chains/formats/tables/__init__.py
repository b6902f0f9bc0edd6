"""Readers of formats that hold named columns, and say little else about the run."""
