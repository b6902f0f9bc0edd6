# Planck 2015 and binned JLA. Leave out `dataset` for the 740 light curves.
output: chains/jla
theory:
  cosmogain.theory.Fast:
likelihood:
  cosmogain.probes.Posterior: {source: planck2015}
  cosmogain.probes.JLA: {dataset: binned}
params: !defaults [blocks/lcdm]
sampler: !defaults [blocks/mcmc]
