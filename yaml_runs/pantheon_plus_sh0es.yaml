# Planck 2018 and the Pantheon+ supernovae, calibrated by the Cepheids of SH0ES.
output: chains/pantheon_plus_sh0es
theory:
  cosmogain.theory.Fast:
likelihood:
  cosmogain.probes.Posterior: {source: planck2018}
  cosmogain.probes.PantheonPlusSH0ES:
params: !defaults [blocks/lcdm]
sampler: !defaults [blocks/mcmc]
