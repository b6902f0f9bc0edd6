# Planck 2015 and CFHTLenS in six redshift bins, with the scale cuts of Raveri 2016.
output: chains/cfhtlens_tomographic
theory:
  cosmogain.theory.Fast:
likelihood:
  cosmogain.probes.Posterior: {source: planck2015}
  cosmogain.probes.CFHTLenS: {dataset: tomographic, cuts: ultra_conservative}
params: !defaults [blocks/lcdm]
sampler: !defaults [blocks/mcmc]
