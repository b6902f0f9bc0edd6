# Planck 2018 and the distances and growth rates of SDSS DR16.
output: chains/sdss_dr16_rsd
theory:
  cosmogain.theory.Fast:
likelihood:
  cosmogain.probes.Posterior: {source: planck2018}
  cosmogain.probes.RSD: {dataset: sdss_dr16}
params: !defaults [blocks/lcdm]
sampler: !defaults [blocks/mcmc]
