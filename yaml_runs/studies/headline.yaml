# The flat ΛCDM updates of Grandis et al. 2016, among them CFHTLenS on Planck 2015.
models: [lcdm]
priors: [wmap9, planck2015]
probes:
  H0 70.6 +- 3.3: {class: cosmogain.probes.H0}
  H0 73.0 +- 2.4: {class: cosmogain.probes.H0, mean: 73.0, sigma: 2.4}
  BAO: {class: cosmogain.probes.BAO}
  BAO with r_fid 153.19: {class: cosmogain.probes.BAO, dataset: grandis2016_printed}
  relative BAO: {class: cosmogain.probes.BAO, free_rdrag: true}
  CFHTLenS: {class: cosmogain.probes.CFHTLenS}
  SNLS: {class: cosmogain.probes.SNLS}
