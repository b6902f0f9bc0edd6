# Planck 2018 and the BAO distances of SDSS DR16.
output: chains/sdss_dr16_bao
theory:
  cosmogain.theory.Fast:
likelihood:
  cosmogain.probes.Posterior: {source: planck2018}
  cosmogain.probes.BAO: {dataset: sdss_dr16}
params: !defaults [blocks/lcdm]
sampler: !defaults [blocks/mcmc]
