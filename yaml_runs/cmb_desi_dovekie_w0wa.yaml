# Planck 2018 with PR4 lensing, DESI DR2 and the DES-Dovekie supernovae, with w(a) = w + wa (1 − a).
output: chains/cmb_desi_dovekie_w0wa
theory:
  cosmogain.theory.Fast:
    extra_args: {dark_energy_model: ppf}
likelihood:
  cosmogain.probes.Planck2018:
  cosmogain.probes.CMBLensing:
  cosmogain.probes.BAO: {dataset: desi_dr2}
  cosmogain.probes.DESDovekie:
params: !defaults [blocks/cmb_lcdm, blocks/w0wa]
prior:
  matter_dominates: "lambda w, wa: 0 if w + wa < 0 else -np.inf"
sampler: !defaults [blocks/mcmc, blocks/cmb_stop, blocks/proposal_cmb_desi_dovekie_w0wa]
