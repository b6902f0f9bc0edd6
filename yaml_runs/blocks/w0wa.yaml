# DESI's ranges. The input that uses this block adds their condition, w + wa < 0.
w:
  prior: {min: -3, max: 1}
  ref: {dist: norm, loc: -0.85, scale: 0.01}
  proposal: 0.02
  latex: w_0
wa:
  prior: {min: -3, max: 2}
  ref: {dist: norm, loc: -0.55, scale: 0.03}
  proposal: 0.05
  latex: w_a
