# Planck 2018 and the Pantheon+ supernovae.
output: chains/pantheon_plus
theory:
  cosmogain.theory.Fast:
likelihood:
  cosmogain.probes.Posterior: {source: planck2018}
  cosmogain.probes.PantheonPlus:
params: !defaults [blocks/lcdm]
sampler: !defaults [blocks/mcmc]
