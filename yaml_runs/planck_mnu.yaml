# Planck 2018 without lensing, with three neutrinos of equal mass.
output: chains/planck_mnu
theory:
  cosmogain.theory.Fast:
    extra_args: {num_massive_neutrinos: 3}
likelihood:
  cosmogain.probes.Planck2018:
params: !defaults [blocks/cmb_lcdm, blocks/mnu]
sampler: !defaults [blocks/mcmc, blocks/cmb_stop, blocks/proposal_planck_mnu]
