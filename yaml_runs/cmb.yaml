# Planck 2018 with PR4 lensing, in flat ΛCDM.
output: chains/cmb
theory:
  cosmogain.theory.Fast:
likelihood:
  cosmogain.probes.Planck2018:
  cosmogain.probes.CMBLensing:
params: !defaults [blocks/cmb_lcdm]
sampler: !defaults [blocks/mcmc, blocks/cmb_stop, blocks/proposal_cmb]
