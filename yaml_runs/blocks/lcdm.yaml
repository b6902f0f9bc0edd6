# Flat ΛCDM, as the `params` block of the inputs in the folder above.
H0:
  prior: {min: 40, max: 100}
  ref: {dist: norm, loc: 68, scale: 0.3}
  proposal: 0.15
  latex: H_0
ombh2:
  prior: {min: 0.018, max: 0.027}
  ref: {dist: norm, loc: 0.0223, scale: 0.0001}
  proposal: 0.0001
  latex: \Omega_\mathrm{b} h^2
omch2:
  prior: {min: 0.07, max: 0.2}
  ref: {dist: norm, loc: 0.118, scale: 0.0005}
  proposal: 0.0003
  latex: \Omega_\mathrm{c} h^2
logA:
  prior: {min: 2, max: 4}
  ref: {dist: norm, loc: 3.07, scale: 0.005}
  proposal: 0.005
  drop: true
  latex: \ln(10^{10} A_\mathrm{s})
As:
  value: "lambda logA: 1e-10 * np.exp(logA)"
  latex: A_\mathrm{s}
ns:
  prior: {min: 0.8, max: 1.2}
  ref: {dist: norm, loc: 0.966, scale: 0.003}
  proposal: 0.003
  latex: n_\mathrm{s}
tau:
  # Below 0, so as not to cut the Gaussian priors, which shear pulls towards it.
  prior: {min: -0.1, max: 0.3}
  ref: {dist: norm, loc: 0.067, scale: 0.003}
  proposal: 0.003
  latex: \tau
omegam:
  latex: \Omega_\mathrm{m}
sigma8:
  latex: \sigma_8
