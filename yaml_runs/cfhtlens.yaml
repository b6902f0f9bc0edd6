# Planck 2015 and CFHTLenS cosmic shear.
output: chains/cfhtlens
theory:
  cosmogain.theory.Fast:
likelihood:
  cosmogain.probes.Posterior: {source: planck2015}
  cosmogain.probes.CFHTLenS:
params: !defaults [blocks/lcdm]
sampler: !defaults [blocks/mcmc]
