# Planck 2015 and seven BAO distances.
output: chains/bao
theory:
  cosmogain.theory.Fast:
likelihood:
  cosmogain.probes.Posterior: {source: planck2015}
  cosmogain.probes.BAO:
params: !defaults [blocks/lcdm]
sampler: !defaults [blocks/mcmc]
