"""Forecasts and mock data, from the prior predictive distribution."""
