# Planck 2018 and the DES-Dovekie supernovae.
output: chains/des_dovekie
theory:
  cosmogain.theory.Fast:
likelihood:
  cosmogain.probes.Posterior: {source: planck2018}
  cosmogain.probes.DESDovekie:
params: !defaults [blocks/lcdm]
sampler: !defaults [blocks/mcmc]
