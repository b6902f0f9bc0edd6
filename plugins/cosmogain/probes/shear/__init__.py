"""Cosmic shear."""
