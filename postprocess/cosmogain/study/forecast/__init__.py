"""What a probe is expected to add to a prior, from its errors alone."""

from cosmogain.study.forecast.run import run_forecast

__all__ = ["run_forecast"]
