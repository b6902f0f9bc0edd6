# The Gaussian approximation to Planck 2018 alone: the chain against which today's probes gain their bits.
output: chains/planck2018
theory:
  cosmogain.theory.Fast:
likelihood:
  cosmogain.probes.Posterior: {source: planck2018}
params: !defaults [blocks/lcdm]
sampler: !defaults [blocks/mcmc]
