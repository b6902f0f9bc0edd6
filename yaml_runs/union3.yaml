# Planck 2018 and the Union3 supernovae.
output: chains/union3
theory:
  cosmogain.theory.Fast:
likelihood:
  cosmogain.probes.Posterior: {source: planck2018}
  cosmogain.probes.Union3:
params: !defaults [blocks/lcdm]
sampler: !defaults [blocks/mcmc]
