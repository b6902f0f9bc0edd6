omk:
  prior: {min: -0.3, max: 0.3}
  ref: {dist: norm, loc: -0.03, scale: 0.005}
  proposal: 0.01
  latex: \Omega_K
