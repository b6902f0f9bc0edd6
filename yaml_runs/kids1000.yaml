# Planck 2015 and the cosmic shear of KiDS-1000, which brings its seven nuisance parameters.
output: chains/kids1000
theory:
  cosmogain.theory.Fast:
likelihood:
  cosmogain.probes.Posterior: {source: planck2015}
  cosmogain.probes.KiDS1000:
params: !defaults [blocks/lcdm]
sampler: !defaults [blocks/mcmc]
