# Planck 2015 plik_lite, flat in θ. CAMB takes about two seconds for each step, so use MPI.
output: chains/planck2015_lite
theory:
  camb:
    extra_args: {lens_potential_accuracy: 1, halofit_version: takahashi, theta_H0_range: [20, 100]}
likelihood:
  cosmogain.probes.Planck2015Lite: {spectra: TTTEEE}  # or TT
params:
  theta_MC_100:
    prior: {min: 0.5, max: 10}
    ref: {dist: norm, loc: 1.0408, scale: 0.0002}
    proposal: 0.0002
    drop: true
  cosmomc_theta: {value: "lambda theta_MC_100: 0.01 * theta_MC_100", derived: false}
  ombh2: {prior: {min: 0.005, max: 0.1}, ref: {dist: norm, loc: 0.02225, scale: 0.0001}, proposal: 0.0001}
  omch2: {prior: {min: 0.001, max: 0.99}, ref: {dist: norm, loc: 0.1198, scale: 0.0005}, proposal: 0.0005}
  logA: {prior: {min: 2, max: 4}, ref: {dist: norm, loc: 3.094, scale: 0.001}, proposal: 0.001, drop: true}
  As: {value: "lambda logA: 1e-10 * np.exp(logA)"}
  ns: {prior: {min: 0.8, max: 1.2}, ref: {dist: norm, loc: 0.9645, scale: 0.002}, proposal: 0.002}
  tau: {prior: {min: 0.01, max: 0.8}, ref: {dist: norm, loc: 0.079, scale: 0.001}, proposal: 0.001}
  mnu: 0.06
  H0: {latex: H_0}
  omegam:
sampler:
  mcmc: {Rminus1_stop: 0.01}
