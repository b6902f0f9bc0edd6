"""How far a computed CMB posterior is from CAMB, from the published one, and from its own likelihood."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from cmb_runs import rounded
from cmb_slices import Analysis, log_slope, sobol
from cobaya.model import get_model
from scipy.special import logsumexp, ndtri

from cosmogain.common.arrays import Array
from cosmogain.stats import Samples, fit_density
from cosmogain.stats.density.conditional_gaussian import ConditionalGaussian
from cosmogain.stats.density.gaussian import Normal

PROBES = {
    "H0": {"class": "cosmogain.probes.H0"},
    "BAO": {"class": "cosmogain.probes.BAO"},
    "shear": {"class": "cosmogain.probes.CFHTLenS"},
}
HELD_OUT, HELD_OUT_WITH_BAO = 20, 4
_DRAWS, _FLOW_DRAWS = 2**14, 50_000
_WIDENING = 1.25


def check(analysis: Analysis, density: Normal | ConditionalGaussian) -> dict[str, Any]:
    """Everything rests on one set of wide draws, reweighted by the surrogate likelihood itself."""
    rows, log_proposal = _wide_draws(analysis, density)
    points = analysis.points(rows)
    exact = analysis.log_posterior(points) - log_proposal
    exact -= logsumexp(exact)
    log_weights = {"exact": exact, "shipped": density.log_pdf(rows) - log_proposal}
    if isinstance(density, ConditionalGaussian):
        flow = fit_density(Samples(density.sample(_FLOW_DRAWS, 0), bounds=density.bounds))
        log_weights["fit_density"] = flow.log_pdf(rows) - log_proposal
    scale = logsumexp(log_weights["shipped"])
    log_weights |= {name: log_weights[name] - scale for name in log_weights if name != "exact"}
    log_likes = _late_time_log_likes(analysis, rows)
    with_bao = exact + log_likes["BAO"]
    held_out = np.r_[_spread(rows[:, 0], exact, HELD_OUT), _spread(rows[:, 0], with_bao, HELD_OUT_WITH_BAO)]
    return {
        "moments": _moments(analysis, rows, exact),
        "moments_flat_in_theta": _moments(
            analysis, rows, exact if analysis.flat_in_theta else exact + log_slope(points, "H0")
        ),
        "divergence_bits": float(np.exp(exact) @ (exact - log_weights["shipped"])) / math.log(2),
        "gain_bits": {
            probe: {name: _gain(log_weight, log_like) for name, log_weight in log_weights.items()}
            for probe, log_like in log_likes.items()
        },
        "held_out": [rounded(points[index]) for index in held_out],
    }


def _wide_draws(analysis: Analysis, density: Normal | ConditionalGaussian) -> tuple[Array, Array]:
    """Draws within the bounds that reach the tails, and their log-density."""
    unit = sobol(len(analysis.variables), _DRAWS)
    wide: Normal | ConditionalGaussian
    if isinstance(density, Normal):
        wide = Normal(density.mean, density.cov * _WIDENING**2)
        rows = wide.from_standard(ndtri(unit))
    else:
        log_width = density.log_width.copy()
        log_width[0] += math.log(_WIDENING)
        wide = replace(density, log_marginal=density.log_marginal / 4, log_width=log_width)
        rows = wide.from_standard(unit[:, 0], ndtri(unit[:, 1:]))
    rows = rows[analysis.contains(rows)]
    return rows, wide.log_pdf(rows)


def _late_time_log_likes(analysis: Analysis, rows: Array) -> dict[str, Array]:
    params: dict[str, Any] = {name: {"prior": {"min": -1e3, "max": 1e3}} for name in analysis.variables}
    params["logA"]["drop"] = True
    params |= {"As": "lambda logA: 1e-10 * np.exp(logA)", "mnu": analysis.likelihood.experiment.mnu}
    model = get_model({"params": params, "likelihood": PROBES, "theory": {"cosmogain.theory.Fast": {}}})
    values = np.array([model.loglikes(row, return_derived=False) for row in rows])
    return dict(zip(PROBES, values.T, strict=True))


def _gain(log_weight: Array, log_like: Array) -> float:
    """⟨ln L⟩ − ln Z in bits, for a normalised prior."""
    ln_z = logsumexp(log_weight + log_like)
    return float(np.exp(log_weight + log_like - ln_z) @ log_like - ln_z) / math.log(2)


def _moments(analysis: Analysis, rows: Array, log_weight: Array) -> dict[str, list[float]]:
    samples = Samples(rows, np.exp(log_weight - log_weight.max()))
    moments = np.stack([samples.mean, np.sqrt(np.diag(samples.cov))], axis=1)
    return dict(zip(analysis.variables, moments.tolist(), strict=True))


def _spread(along: Array, log_weight: Array, count: int) -> Array:
    """The rows at evenly spaced quantiles of `along`: fair draws that cover the degeneracy."""
    order = np.argsort(along)
    cumulative = np.cumsum(np.exp(log_weight - logsumexp(log_weight))[order])
    return np.asarray(order[np.searchsorted(cumulative, (np.arange(count) + 0.5) / count)])
