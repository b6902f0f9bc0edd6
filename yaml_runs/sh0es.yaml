# Planck 2018 and the SH0ES measurement of H0.
output: chains/sh0es
theory:
  cosmogain.theory.Fast:
likelihood:
  cosmogain.probes.Posterior: {source: planck2018}
  cosmogain.probes.SH0ES:
params: !defaults [blocks/lcdm]
sampler: !defaults [blocks/mcmc]
