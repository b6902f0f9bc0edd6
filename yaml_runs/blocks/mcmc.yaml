mcmc:
  Rminus1_stop: 0.01
  # cobaya's default stopping rule can end with 1,000 rows, which is too few for an entropy. Checking less often
  # costs seconds with these likelihoods.
  learn_every: 600d
  oversample_power: 0
  # Planck 2015's covariance is the first proposal. Its parameters are too correlated to start without.
  covmat_params: [H0, ombh2, omch2, logA, ns, tau]
  covmat:
    - [4.2120e-01, 7.4921e-05, -9.2006e-04, 6.8548e-03, 2.2918e-03, 4.4530e-03]
    - [7.4921e-05, 2.4336e-08, -1.3825e-07, 1.4844e-06, 3.5123e-07, 8.5683e-07]
    - [-9.2006e-04, -1.3825e-07, 2.1316e-06, -1.4418e-05, -5.1903e-06, -9.7216e-06]
    - [6.8548e-03, 1.4844e-06, -1.4418e-05, 1.0693e-03, 5.7039e-05, 5.4268e-04]
    - [2.2918e-03, 3.5123e-07, -5.1903e-06, 5.7039e-05, 2.2468e-05, 3.5647e-05]
    - [4.4530e-03, 8.5683e-07, -9.7216e-06, 5.4268e-04, 3.5647e-05, 2.8561e-04]
