# Planck 2015 and a direct measurement of H0.
output: chains/h0
theory:
  cosmogain.theory.Fast:
likelihood:
  cosmogain.probes.Posterior: {source: planck2015}
  cosmogain.probes.H0: {mean: 73.0, sigma: 2.4}
params: !defaults [blocks/lcdm]
sampler: !defaults [blocks/mcmc]
