"""Models x priors x probes, spread over MPI ranks."""
