"""The thresholds at which a number is withheld, each with its basis."""

# Densities and the gain

# The most parameters to which the gain fits a flow. By judgement.
MOST_FLOW_DIMENSIONS = 32
# The share of the posterior that may lie beyond the prior's samples, if those are Gaussian and if not. By
# judgement: a Gaussian's tail follows from its moments, whereas a flow's is an extrapolation.
MOST_BEYOND_GAUSSIAN_PRIOR, MOST_BEYOND_PRIOR = 0.9, 0.3
# The share of one run that may lie outside an edge found in the other, which its rows place only roughly.
MOST_OUTSIDE_EDGE = 0.005
# A flow's systematic error may reach the larger of these nats and this share of D. By convention.
MOST_FLOW_SYSTEMATIC, MOST_FLOW_SYSTEMATIC_SHARE = 1.0, 0.25
# Independent samples that prior and posterior must have in common: the error of ln ⟨L⟩ is about 1 / √ that.
LEAST_OVERLAP = 3.0
# L is not the update's if a free power of it gains this much log-likelihood, and is this far from one.
# The first is a 5σ test (12.5), with room for effective sizes that are a little too hopeful.
MOST_POWER_GAIN, MOST_POWER_SHIFT = 20, 0.1
# A parameter is not Gaussian if a contrast exceeds both this size and this many errors. Noise alone
# reaches 4.5σ in one test of 150,000, and 1,000 parameters take 8,000 tests.
MOST_CONTRAST, MOST_CONTRAST_ERRORS = 0.005, 4.5
# A D this close to the Gaussian one, in bits, says nothing against the Gaussian p-value. By convention.
GAUSSIAN_GAP_BITS = 0.1


def least_for_density(dim: int) -> int:
    """The independent samples that a fitted density needs: two for each moment up to the second."""
    return max(30, (dim + 1) * (dim + 2))


def least_for_moments(dim: int) -> int:
    """The independent samples without which the jackknife misses the bias, or the test of shape is blind."""
    return max(100, 4 * dim)


# The evidence

# The most parameters, which bounds the cost of a regression that is quadratic in them.
MOST_EVIDENCE_PARAMETERS = 50
# The independent samples needed are the first, plus the second for each parameter. By judgement.
LEAST_FOR_EVIDENCE, LEAST_FOR_EVIDENCE_PER_PARAMETER = 40, 4
# At this R − 1, the chains' means scatter as widely as the posterior does.
WORST_EVIDENCE_R_MINUS_ONE = 1.0
# The total error of ln Z. By judgement.
WORST_EVIDENCE_ERROR = 0.5
# The scatter of ln P about its model. One missing Gaussian parameter gives 1 / √2, well above the first,
# which withholds if the misses look like noise. The second withholds in any case.
ROUGH_MISFIT, WORST_MISFIT = 0.3, 2.0
# Misses look like noise if neighbouring rows' are correlated by less than this. By judgement.
LEAST_MISS_CORRELATION = 0.15
# The share of the target φ that may lie where P is zero, which raises ln Z by about as much. By judgement.
WORST_LEAK = 0.125
# With a Pareto tail above 0.5, φ / P has no variance and its mean comes out low. The rest allows for noise.
WORST_PARETO_TAIL = 0.55
# The error of ln f for the prior's surviving fraction: about that of ten surviving draws.
WORST_PRIOR_FRACTION_ERROR = 0.3


# Forecasts and mock data

# The most parameters in which new draws are made about each mock's best fit. By judgement.
MOST_REDRAWN_PARAMETERS = 32
# A posterior on fewer effective samples than the first is not resolved, and at most the second share of
# the mocks may be so. By judgement.
LEAST_MOCK_SAMPLES, MOST_THIN_MOCKS = 5, 0.03
# The gap between a mock's two estimates of ln Z, in nats. At the first, its true draw holds 95% of the
# weight, and the mock is lost. The second limits the mean gap, and so the bias of ⟨D⟩ to about 0.1 bits.
LOST_GAP, MOST_MEAN_GAP, MOST_LOST_MOCKS = 3.0, 0.15, 0.01
# The gain that the polynomial's misses at held-out draws might add, in bits. By judgement.
MOST_EMULATOR_BITS = 0.3
# What marginal likelihoods may claim beyond what the mocks' truths bear out, in bits. As the last.
MOST_MISCALIBRATION_BITS = 0.3
# The rms of what a linear model of the nuisance parameters misses, in σ: a Δχ² of 0.1.
MOST_NUISANCE_MISS = 0.3
# A nuisance prior's shape matters if both fixing and freeing it move ⟨D⟩ by this many bits. By convention.
NEGLIGIBLE_NUISANCE_BITS = 0.05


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
# A direction of less weight changes ln S by less than 0.02 even at 5σ.
LEAST_WEIGHT = 1e-3
# A joint fit so good that its chance is below this is taken for an error of sign, by convention.
TOO_GOOD = 1e-5
# Where the verdicts "mild tension" and "strong tension" begin, in σ.
TENSION_SIGMA, STRONG_SIGMA = 2, 3
# One explanation of a tension excludes another that leaves this much more in σ²: odds of 20 to 1.
EXCLUDING_CHI2 = 6.0
# The most subsets of one size that are all tested, which is every way to leave out three of seven.
MOST_SUBSETS = 35
# The rms by which a quadratic may miss a ln L that counts as Gaussian. ln S then errs by as little.
MOST_QUADRATIC_MISS = 0.1
# Importance weights with a heavier Pareto tail have no variance.
MOST_PARETO_INDEX = 0.5
# With fewer independent samples beyond zero shift, the count cannot be told from none, and gives a limit.
LEAST_BEYOND_ZERO = 2.0


# Chains and their columns

# Two chains whose means lie 1σ apart have R − 1 = 0.5.
R_MINUS_ONE_LIMIT = 0.5
# Where the files do not say whether data were added or replaced, the surprise is withheld if it reaches 2σ
# under one scheme, the usual start of a tension, and the two differ by over 0.5σ. Both are conventions.
SCHEMES_MATTER_SIGMA, SCHEMES_DIFFER_SIGMA = 2.0, 0.5
# A log-probability has the slope 1 against the samples' log-density, and a prior only makes that shallower.
# Its column is not used beyond these: about the geometric means of 1 and a wrong factor of 2 or 1/2, and a
# margin below 0 for a likelihood that the prior dominates.
STEEPEST_SLOPE, SHALLOWEST_SLOPE, INVERTED_SLOPE = 1.45, 0.65, -0.1
# Files keep about eight digits, so a log-prior that is this far from its formula has a term that is unknown.
LOG_PRIOR_ROUNDING = 0.02
# The share of rows that must match that formula. Rounding can put a few on the wrong side of a cut.
LEAST_MATCHING_ROWS = 0.99
# Two runs' priors differ if their ln f are this many errors plus this gap apart. By judgement.
MOST_FRACTION_ERRORS, MOST_FRACTION_GAP = 5, 0.02
# Flat priors count as the same if no run has more of its weight outside their overlap. ln Z moves by as much.
WEIGHT_OUTSIDE_SHARED_RANGE = 0.002


# Fits and models

# A posterior meets a bound if its last 2.5% is this high, against its peak. So is a Gaussian cut at 1.96σ.
HEIGHT_AT_BOUND = 0.2
# The same for its 68% interval to be one-sided too. So is a Gaussian cut at 1σ.
HEIGHT_AT_BOUND_68 = 0.63
# Data leave a parameter unconstrained if they move its distribution function by less. By convention.
LEAST_CHANGE_OF_PRIOR = 0.1
# A parameter is degenerate if, under far wider priors, its σ is this many times its prior's. By judgement.
DEGENERATE_WIDTH = 2
# In χ², how near to its maximum a best fit is taken to be.
BEST_FIT_TOLERANCE = 0.01
# In χ². A model that holds another cannot fit worse, but for the optimiser and the neutrinos' ordering.
MOST_WORSE_FIT = 0.5
# A bound changes Δχ²'s distribution if the null is within this share of the range from it. Farther off, a
# model is seldom linear up to the bound, and Wilks' p-value errs on the safe side. By judgement.
NEAR_BOUND = 0.2
# Below this, χ² says more about the prior's edges than about the data. By convention.
LEAST_DEGREES_OF_FREEDOM = 0.5
# The effective rows from which a peak is extrapolated. The variance of ln L is then good to about a quarter.
PEAK_LEAST_SAMPLES = 100
# A Δχ² from samples with a larger error is withheld: 1σ and 2σ would not be told apart.
MOST_DELTA_CHI2_ERROR = 2.0
# In σ over all the data, how far two models' predictions may differ where they count as the same. A free Σm_ν
# is shared by three species, and ΛCDM's belongs to one, which needs the second.
MOST_NULL_SHIFT, MOST_NEUTRINO_SHIFT = 0.05, 1.0


# Studies

# The skewness and excess kurtosis below which a nuisance prior counts as Gaussian. A flat one has 1.2.
GAUSSIAN_PRIOR_SHAPE = 0.2
# The share of a prior at which a forecast may lack predictions. By convention, as for a rejected share.
MOST_UNPREDICTED = 0.01
# For a target that never reaches `effective_samples`. By convention: means are then good to 0.06σ.
LEAST_EFFECTIVE_DRAWS = 300
# A study draws more samples for a tension whose sampling error is above so many σ and above this share of it,
# unless it is clearly below the first step of the verdicts. By convention: tensions are quoted to 0.1σ.
TENSION_SAMPLING_ERROR, TENSION_SAMPLING_SHARE, NO_TENSION = 0.1, 0.04, 2.0
# In σ over all of a probe's data, from a value that its prior leaves open. By convention: Δχ² = 0.01.
MOST_STAND_IN_SHIFT = 0.1
# Between a chain's ln L and its model's, evaluated again. By convention, far above the files' rounding.
MOST_LN_L_OFFSET = 0.1
# The weight of a stored posterior that may lie outside its pair's box. By convention: it moves ln Z by 0.01.
MOST_OUTSIDE_BOX = 0.01
# Half the gap between the bounds on what a probe says of its nuisance parameters, in nats. By judgement.
MOST_NUISANCE_GAP = 0.25
# A shapelet estimate farther from D than this, and than 3σ, is marked as unreliable. By convention.
SHAPELET_BIAS_BITS = 0.1


# Data points

# The largest weight of the suspiciousness's law, below which two data sets share nothing. By judgement.
LEAST_SHARED_WEIGHT = 0.1
# A direction in which the other data leave more of the box's variance is fitted to the probe. By judgement.
UNPREDICTED_VARIANCE = 0.1
# In nats, between the sampled joint posterior and the linear model's. By judgement: shifts of 0.25σ and 1σ.
# Above the first a local Gaussian is tried, and above the second a note says that the model is only local.
GAUSSIAN_MISFIT, POOR_MISFIT = 0.03, 0.5
# In σ over all points: the root mean square by which predictions may leave their tangent. By judgement.
MOST_CURVATURE = 1.0
# In σ, and beyond twice its error, between the linear model's tension and the row's own. By judgement.
MOST_TENSION_GAP = 0.5
