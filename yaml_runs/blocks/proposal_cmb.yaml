mcmc: {}
