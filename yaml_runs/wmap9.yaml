# The diagonal approximation to WMAP9, flat in H0. CAMB takes about a second for each step, so use MPI.
output: chains/wmap9
theory:
  camb:
    extra_args: {lens_potential_accuracy: 0, num_massive_neutrinos: 0}
likelihood:
  cosmogain.probes.WMAP9:
params:
  H0: {prior: {min: 20, max: 100}, ref: {dist: norm, loc: 70, scale: 0.5}, proposal: 0.5, latex: H_0}
  ombh2: {prior: {min: 0.005, max: 0.1}, ref: {dist: norm, loc: 0.0226, scale: 0.0002}, proposal: 0.0002}
  omch2: {prior: {min: 0.001, max: 0.99}, ref: {dist: norm, loc: 0.114, scale: 0.001}, proposal: 0.001}
  logA: {prior: {min: 2, max: 4}, ref: {dist: norm, loc: 3.09, scale: 0.005}, proposal: 0.005, drop: true}
  As: {value: "lambda logA: 1e-10 * np.exp(logA)"}
  ns: {prior: {min: 0.8, max: 1.2}, ref: {dist: norm, loc: 0.972, scale: 0.005}, proposal: 0.005}
  tau: {prior: {min: 0.01, max: 0.8}, ref: {dist: norm, loc: 0.089, scale: 0.003}, proposal: 0.003}
  mnu: 0
  omegam:
sampler:
  mcmc: {Rminus1_stop: 0.01}
