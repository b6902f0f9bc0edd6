"""The thresholds at which a number is withheld, each with its basis."""

# Samples and convergence


# Densities and the gain


# The evidence


# Forecasts and mock data

# Tension
# With fewer independent samples, a jackknife over eight groups has no usable error.
TENSION_LEAST_SAMPLES = 50
# A departure counts if it is this many errors from zero. Gaussian samples then fail one test in 2,000.
DETECTED = 3.5
# A variance this many errors below zero is no accident of the sampling: the chance is 3e-5.
NEGATIVE_VARIANCE = 4.0
# In nats. One uniform parameter measures 0.064, and halves a 3σ tension at its edge.
MOST_NEGENTROPY = 0.05
# A shape may move a tension by this many σ, or this fraction of it: half a step between two verdicts.
MOST_SHAPE_SIGMA, MOST_SHAPE_FRACTION = 0.5, 0.2
# The last verdict begins here, so shapes are not tested farther out.
DECISIVE_SIGMA = 5.0
# Less than a quarter of a constrained direction leaves nothing to test, by convention.
LEAST_DIMENSIONALITY = 0.25
# With fewer independent samples beyond zero shift, the count cannot be told from none, and gives a limit.
LEAST_BEYOND_ZERO = 2.0


# Chains and their columns


# Studies
