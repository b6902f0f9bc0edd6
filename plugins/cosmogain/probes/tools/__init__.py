"""Listing, checking and evaluating probes outside a run."""
