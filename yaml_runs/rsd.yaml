# Planck 2015 and the RSD set of Raveri 2016: BOSS CMASS, and the BAO distances that are independent of it.
output: chains/rsd
theory:
  cosmogain.theory.Fast:
likelihood:
  cosmogain.probes.Posterior: {source: planck2015}
  cosmogain.probes.RSD: {dataset: samushia}
  cosmogain.probes.BAO: {dataset: raveri2016_no_cmass}
params: !defaults [blocks/lcdm]
sampler: !defaults [blocks/mcmc]
