# Planck 2015 and the cosmic shear of DES Year 3, which brings its ten nuisance parameters.
output: chains/des_y3
theory:
  cosmogain.theory.Fast:
likelihood:
  cosmogain.probes.Posterior: {source: planck2015}
  cosmogain.probes.DESY3:
params: !defaults [blocks/lcdm]
sampler: !defaults [blocks/mcmc]
