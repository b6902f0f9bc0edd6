description: >
  The data concordance test of Raveri 2016 (arXiv:1510.00688), on every independent pair of his seven data sets,
  under CosmoMC's prior.
box: cosmomc
priors:
  CMB: planck2015
probes:
  CMB lensing: {class: cosmogain.probes.PlanckLensing}
  BAO: {class: cosmogain.probes.BAO, dataset: raveri2016}
  RSD:
    - {class: cosmogain.probes.RSD}
    - {class: cosmogain.probes.BAO, dataset: raveri2016_no_cmass}
  # For the 740 supernovae, replace the next line by  JLA: {class: cosmogain.probes.JLA}
  JLA binned: {class: cosmogain.probes.JLA, dataset: binned}
  WL: {class: cosmogain.probes.CFHTLenS, dataset: tomographic, cuts: ultra_conservative}
  WiggleZ: {class: cosmogain.probes.WiggleZ}
