# Planck 2018 and ACT DR6, without lensing. Planck is cut, takes SRoll2 and shares its calibration.
output: chains/planck_act
theory:
  cosmogain.theory.Fast:
likelihood:
  cosmogain.probes.Planck2018:
  cosmogain.probes.ACTDR6:
params: !defaults [blocks/cmb_lcdm]
sampler: !defaults [blocks/mcmc, blocks/cmb_stop, blocks/proposal_planck_act]
