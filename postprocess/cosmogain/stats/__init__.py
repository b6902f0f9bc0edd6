"""Statistics: arrays in, frozen results out."""

from cosmogain.stats.density.fitted import Density, fit_density
from cosmogain.stats.density.shapelets import Shapelets, fit_shapelets
from cosmogain.stats.divergence.estimators import ESTIMATORS
from cosmogain.stats.divergence.gain import Gain, gain
from cosmogain.stats.divergence.gaussian import SCHEMES, Direction, GaussianGain, gaussian_gain
from cosmogain.stats.marginal_likelihood.harmonic_mean import Evidence, evidence
from cosmogain.stats.predictive.forecast import Forecast, forecast
from cosmogain.stats.predictive.mock_surprise import MockSurprise, mock_surprise
from cosmogain.stats.samples.adapters import as_samples
from cosmogain.stats.samples.convergence import autocorrelation_time, effective_size, mean_error, r_minus_one
from cosmogain.stats.samples.weighted import Samples
from cosmogain.stats.tension.concordance import Concordance, concordance
from cosmogain.stats.tension.run import Run
from cosmogain.stats.tension.significance import chi2_tail, sigma_from_p

__all__ = [
    "ESTIMATORS",
    "SCHEMES",
    "Concordance",
    "Density",
    "Direction",
    "Evidence",
    "Forecast",
    "Gain",
    "GaussianGain",
    "MockSurprise",
    "Run",
    "Samples",
    "Shapelets",
    "as_samples",
    "autocorrelation_time",
    "chi2_tail",
    "concordance",
    "effective_size",
    "evidence",
    "fit_density",
    "fit_shapelets",
    "forecast",
    "gain",
    "gaussian_gain",
    "mean_error",
    "mock_surprise",
    "r_minus_one",
    "sigma_from_p",
]
