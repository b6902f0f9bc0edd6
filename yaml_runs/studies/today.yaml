description: >
  What each current probe adds to Planck 2018, the H0 and S8 tensions, and whether DESI DR2 agrees with each set of
  supernovae in ΛCDM and in w0wa.
probes:
  SH0ES: {class: cosmogain.probes.SH0ES}
  DESI DR2: {class: cosmogain.probes.BAO, dataset: desi_dr2}
  Pantheon+: {class: cosmogain.probes.PantheonPlus}
  DES-Dovekie: {class: cosmogain.probes.DESDovekie}
  Union3: {class: cosmogain.probes.Union3}
  DES Y3: {class: cosmogain.probes.DESY3}
  KiDS-1000: {class: cosmogain.probes.KiDS1000}

parts:
  On Planck 2018:
    priors: [planck2018]
    box: cosmomc
    pairs: [[planck2018, SH0ES], [planck2018, DES Y3], [planck2018, KiDS-1000]]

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
