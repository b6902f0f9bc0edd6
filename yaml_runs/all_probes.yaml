# Planck 2015 with H0, BAO, supernovae and cosmic shear.
output: chains/all_probes
theory:
  cosmogain.theory.Fast:
likelihood:
  cosmogain.probes.Posterior: {source: planck2015}
  cosmogain.probes.H0:
  cosmogain.probes.BAO:
  cosmogain.probes.SNLS:
  cosmogain.probes.CFHTLenS:
params: !defaults [blocks/lcdm]
sampler: !defaults [blocks/mcmc]
