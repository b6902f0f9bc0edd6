# The Gaussian approximation to Planck 2015 alone: the chain against which the others gain their bits.
output: chains/planck2015
theory:
  cosmogain.theory.Fast:
likelihood:
  cosmogain.probes.Posterior: {source: planck2015}
params: !defaults [blocks/lcdm]
sampler: !defaults [blocks/mcmc]
