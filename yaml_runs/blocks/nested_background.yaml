# The expansion history of flat ΛCDM. Evidences can only be combined if their runs share one prior.
H0:
  prior: {min: 55, max: 85}
  latex: H_0
ombh2:
  prior: {dist: norm, loc: 0.0222, scale: 0.0005}
  latex: \Omega_\mathrm{b} h^2
omch2:
  prior: {min: 0.02, max: 0.3}
  latex: \Omega_\mathrm{c} h^2
omegam:
  latex: \Omega_\mathrm{m}
