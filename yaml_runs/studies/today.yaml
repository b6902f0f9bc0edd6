description: >
  Whether dark energy is evolving, the neutrinos' mass and number, the curvature, whether today's data agree and which are
  the odd ones out, and what each adds to Planck 2018.
probes:
  CMB: [{class: cosmogain.probes.Planck2018}, {class: cosmogain.probes.CMBLensing}]
  DESI DR2: {class: cosmogain.probes.BAO, dataset: desi_dr2}
  SDSS DR16: {class: cosmogain.probes.BAO, dataset: sdss_dr16}
  Pantheon+: {class: cosmogain.probes.PantheonPlus}
  DES-Dovekie: {class: cosmogain.probes.DESDovekie}
  Union3: {class: cosmogain.probes.Union3}
  SH0ES: {class: cosmogain.probes.SH0ES}
  Pantheon+SH0ES: {class: cosmogain.probes.PantheonPlusSH0ES}
  DES Y3: {class: cosmogain.probes.DESY3}
  KiDS-Legacy: {class: cosmogain.probes.KiDSLegacy}

parts:
  Is dark energy evolving?:
    models: [lcdm, w0wa]
    fits:
      - [CMB, DESI DR2]
      - [CMB, DESI DR2, Pantheon+]
      - [CMB, DESI DR2, DES-Dovekie]
      - [CMB, DESI DR2, Union3]
      - [CMB, SDSS DR16, DES-Dovekie]

  Neutrinos and curvature:
    models: [lcdm, mnu, nnu, olcdm]
    fits: [[CMB, DESI DR2]]

  Do the data agree?:
    models: [lcdm, w0wa]
    consistency: [CMB, DESI DR2, DES-Dovekie, SH0ES, DES Y3, KiDS-Legacy]

  What each adds to Planck 2018:
    priors: [planck2018]
    probes: [DESI DR2, SDSS DR16, Pantheon+, DES-Dovekie, Union3, SH0ES, Pantheon+SH0ES, DES Y3, KiDS-Legacy]
    box: cosmomc
    pairs: [[planck2018, SH0ES], [planck2018, Pantheon+SH0ES], [planck2018, DES Y3], [planck2018, KiDS-Legacy]]

  DESI and supernovae:
    models: [lcdm, w0wa]
    probes: [DESI DR2, Pantheon+, DES-Dovekie, Union3]
    box:
      params:
        # The priors of the DES collaboration's ΛCDM runs with DES-Dovekie.
        omegam: {prior: {min: 0.1, max: 0.5}, drop: true}
        omegab: {prior: {min: 0.03, max: 0.07}, drop: true}
        H0: {prior: {min: 55, max: 91}}
        mnu: 0.06
        ombh2: {value: "lambda omegab, H0: omegab * (H0 / 100) ** 2"}
        omch2: {value: "lambda omegam, omegab, H0, mnu: (omegam - omegab) * (H0 / 100) ** 2 - mnu / 93.14"}
        w: {prior: {min: -3, max: 1}}
        wa: {prior: {min: -3, max: 2}}
      prior:
        matter comes first: "lambda w, wa: 0 if w + wa < 0 else -np.inf"
