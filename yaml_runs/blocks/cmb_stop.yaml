# A step with the CMB takes milliseconds. This stops after a few minutes, with the means known to under 0.1σ.
mcmc:
  Rminus1_stop: 0.03
