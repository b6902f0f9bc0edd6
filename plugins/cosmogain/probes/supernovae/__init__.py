"""Type Ia supernovae."""
