"""The thresholds at which a number is withheld, each with its basis."""

# Samples and convergence


# Densities and the gain


# The evidence


# Forecasts and mock data


# Tension


# Chains and their columns


# Studies
