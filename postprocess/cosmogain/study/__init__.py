"""Models x priors x probes, spread over MPI ranks."""

from cosmogain.study.finished import load_study
from cosmogain.study.forecast import run_forecast
from cosmogain.study.run import run_study

__all__ = ["load_study", "run_forecast", "run_study"]
