"""Statistics: arrays in, frozen results out."""

from cosmogain.stats.agreement import Concordance, concordance
from cosmogain.stats.convergence import autocorrelation_time, effective_size, mean_error, r_minus_one
from cosmogain.stats.density import Density, fit_density
from cosmogain.stats.forecasting import Forecast, forecast
from cosmogain.stats.gaussian import SCHEMES, Direction, GaussianGain, gaussian_gain
from cosmogain.stats.information import ESTIMATORS, Gain, gain
from cosmogain.stats.interop import as_samples
from cosmogain.stats.marginal_likelihood import Evidence, evidence
from cosmogain.stats.mocks import MockSurprise, mock_surprise
from cosmogain.stats.run import Run
from cosmogain.stats.samples import Samples
from cosmogain.stats.shapelet import Shapelets, fit_shapelets
from cosmogain.stats.significance import chi2_tail, sigma_from_p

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
