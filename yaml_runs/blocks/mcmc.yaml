# cobaya's default stopping rule can end with 1,000 rows, which is too few for an entropy. Checking less often
# costs seconds with these likelihoods.
mcmc:
  Rminus1_stop: 0.01
  learn_every: 500d
  learn_proposal_Rminus1_max: 100
  max_tries: 100000
  oversample_power: 0
