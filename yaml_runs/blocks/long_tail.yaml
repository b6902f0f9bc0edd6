# Posteriors with a long tail mix slowly. This still gives their means to about 0.1σ.
mcmc:
  Rminus1_stop: 0.02
