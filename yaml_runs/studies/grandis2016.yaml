description: >
  Tables C.1 to C.4 and Appendices D and E of Grandis et al. 2016 (arXiv:1510.06422). "BAO" is the published
  measurements. "BAO as printed" has the r_fid = 153.19 Mpc of the paper's Table 1, which is 2.6% too large beside
  CAMB's sound horizon, and is here only for comparison with the paper.
priors: [wmap9, planck2015, planck2015_tt]
probes:
  SNe: {class: cosmogain.probes.SNLS}
  H0: {class: cosmogain.probes.H0, mean: 70.6, sigma: 3.3}
  H0 Riess: {class: cosmogain.probes.H0, mean: 73.0, sigma: 2.4}
  BAO: {class: cosmogain.probes.BAO}
  BAO as printed: {class: cosmogain.probes.BAO, dataset: grandis2016_printed}
  relative BAO: {class: cosmogain.probes.BAO, free_rdrag: true}
  WL: {class: cosmogain.probes.CFHTLenS}
  CMB lensing: {class: cosmogain.probes.PlanckLensing}
marginalise: [tau]
shapelets: true

parts:
  Tables C.1 to C.3:
    models: [lcdm, olcdm, wcdm]
    priors: [wmap9]
    probes: [SNe, H0, BAO, BAO as printed, relative BAO, WL]
    replacements: [[wmap9, planck2015]]
  Table C.4:
    priors: [planck2015]
    probes: [SNe, H0, BAO, BAO as printed, relative BAO, WL, CMB lensing]
  Appendix D, on WMAP9:
    models: [lcdm, olcdm, wcdm]
    priors: [wmap9]
    probes: [H0, H0 Riess]
  Appendix D, on Planck:
    priors: [planck2015]
    probes: [H0, H0 Riess]
  Appendix E:
    models: [lcdm, olcdm, wcdm]
    priors: []
    extensions: [[planck2015_tt, planck2015]]
