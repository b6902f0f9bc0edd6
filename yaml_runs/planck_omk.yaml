# Planck 2018 without lensing, with curvature.
output: chains/planck_omk
theory:
  cosmogain.theory.Fast:
likelihood:
  cosmogain.probes.Planck2018:
params: !defaults [blocks/cmb_lcdm, blocks/omk]
sampler: !defaults [blocks/mcmc, blocks/cmb_stop, blocks/proposal_planck_omk]
