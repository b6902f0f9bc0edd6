# Planck 2015 and the WiggleZ galaxy power spectrum.
output: chains/wigglez
theory:
  cosmogain.theory.Fast:
likelihood:
  cosmogain.probes.Posterior: {source: planck2015}
  cosmogain.probes.WiggleZ:
params: !defaults [blocks/lcdm]
sampler: !defaults [blocks/mcmc]
