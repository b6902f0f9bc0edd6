mnu:
  prior: {min: 0, max: 1}
  ref: {dist: norm, loc: 0.08, scale: 0.02}
  proposal: 0.05
  latex: \sum m_\nu
