# Planck 2018 and the cosmic shear of KiDS-Legacy, which brings its fifteen nuisance parameters.
output: chains/kids_legacy
theory:
  cosmogain.theory.Fast:
likelihood:
  cosmogain.probes.Posterior: {source: planck2018}
  cosmogain.probes.KiDSLegacy:
params: !defaults [blocks/lcdm]
sampler: !defaults [blocks/mcmc]
