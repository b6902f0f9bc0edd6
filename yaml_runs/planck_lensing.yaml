# Planck 2015 and its CMB lensing. With Fast this is the lensonly approximation.
output: chains/planck_lensing
theory:
  cosmogain.theory.Fast:
likelihood:
  cosmogain.probes.Posterior: {source: planck2015}
  cosmogain.probes.PlanckLensing:
params: !defaults [blocks/lcdm]
sampler: !defaults [blocks/mcmc]
