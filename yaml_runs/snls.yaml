# Planck 2015 and the SNLS supernovae.
output: chains/snls
theory:
  cosmogain.theory.Fast:
likelihood:
  cosmogain.probes.Posterior: {source: planck2015}
  cosmogain.probes.SNLS:
params: !defaults [blocks/lcdm]
sampler: !defaults [blocks/mcmc]
