"""Models x priors x probes, spread over MPI ranks."""

from cosmogain.study.run import run_study

__all__ = ["run_study"]
