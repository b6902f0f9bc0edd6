# Flat ΛCDM for the CMB likelihoods, with a prior that is flat in θ, as Planck's is.
theta_MC_100:
  prior: {min: 1.0, max: 1.08}
  ref: {dist: norm, loc: 1.0409, scale: 0.0002}
  proposal: 0.0003
  drop: true
  latex: 100\theta_\mathrm{MC}
cosmomc_theta: {value: "lambda theta_MC_100: 0.01 * theta_MC_100", derived: false}
ombh2:
  prior: {min: 0.018, max: 0.027}
  ref: {dist: norm, loc: 0.0224, scale: 0.0001}
  proposal: 0.0001
  latex: \Omega_\mathrm{b} h^2
omch2:
  prior: {min: 0.07, max: 0.2}
  ref: {dist: norm, loc: 0.119, scale: 0.0005}
  proposal: 0.001
  latex: \Omega_\mathrm{c} h^2
logA:
  prior: {min: 2, max: 4}
  ref: {dist: norm, loc: 3.045, scale: 0.002}
  proposal: 0.005
  drop: true
  latex: \ln(10^{10} A_\mathrm{s})
As:
  value: "lambda logA: 1e-10 * np.exp(logA)"
  latex: A_\mathrm{s}
ns:
  prior: {min: 0.8, max: 1.2}
  ref: {dist: norm, loc: 0.967, scale: 0.002}
  proposal: 0.003
  latex: n_\mathrm{s}
tau:
  prior: {min: 0.01, max: 0.2}
  ref: {dist: norm, loc: 0.055, scale: 0.001}
  proposal: 0.003
  latex: \tau
H0:
  latex: H_0
omegam:
  latex: \Omega_\mathrm{m}
sigma8:
  latex: \sigma_8
