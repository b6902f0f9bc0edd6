# Planck 2018 with PR4 lensing, DESI DR2 and the DES-Dovekie supernovae, in flat ΛCDM.
output: chains/cmb_desi_dovekie
theory:
  cosmogain.theory.Fast:
likelihood:
  cosmogain.probes.Planck2018:
  cosmogain.probes.CMBLensing:
  cosmogain.probes.BAO: {dataset: desi_dr2}
  cosmogain.probes.DESDovekie:
params: !defaults [blocks/cmb_lcdm]
sampler: !defaults [blocks/mcmc, blocks/cmb_stop, blocks/proposal_cmb_desi_dovekie]
