# What H0 and BAO add to the CMB in flat ΛCDM. It needs no download.
models: [lcdm]
priors: [wmap9, planck2015]
probes:
  H0: {class: cosmogain.probes.H0}
  BAO: {class: cosmogain.probes.BAO}
  relative BAO: {class: cosmogain.probes.BAO, free_rdrag: true}
  DESI DR2: {class: cosmogain.probes.BAO, dataset: desi_dr2}
