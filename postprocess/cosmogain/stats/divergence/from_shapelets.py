"""The relative entropy from shapelet series, as Grandis et al. 2016 estimate it."""

import math

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.results import Aside, Measured
from cosmogain.stats.density.shapelets import Shapelets, fit_shapelets
from cosmogain.stats.divergence.from_densities import flow_gain, for_densities
from cosmogain.stats.divergence.update import Update
from cosmogain.stats.samples.convergence import groups
from cosmogain.stats.samples.folds import subset
from cosmogain.stats.samples.jackknife import Jackknife
from cosmogain.stats.samples.weighted import Samples


def shapelet_gain(update: Update) -> Measured:
    """D = ⟨ln p₂ − ln p₁⟩₂ in nats (their equation 2.4), with each density a series of shapelets.

    The sampling error is a jackknife that refits the centres, shapes and coefficients. The series' bias,
    which is large for hard edges and strong curvature, is measured against the flow estimator.
    """
    (prior, posterior), seed = for_densities(update), update.seed
    old, new = (fit_shapelets(samples, seed=seed) for samples in (prior, posterior))
    flow, log_prior = flow_gain(update), old.log_pdf(posterior.values)

    def mean(series: Shapelets, over: Samples) -> float:
        return float(over.weights @ series.log_pdf(over.values))

    without_old = [-mean(old.refit(part, seed=seed), posterior) for _, part in _without_each_group(prior)]
    without_new = [
        mean(new.refit(part, seed=seed), part) - part.weights @ log_prior[kept]
        for kept, part in _without_each_group(posterior)
    ]
    variance = sum(Jackknife.of(len(x)).variance(np.r_[np.mean(x), x]) for x in (without_old, without_new))
    note = Aside(
        f"Shapelets: {len(old.orders)} for the prior (ν = {old.cut:.3g}, λ = {old.scale:g}) and "
        f"{len(new.orders)} for the posterior (ν = {new.cut:.3g}, λ = {new.scale:g}). "
        "The systematic error is the series' distance from the flow estimator."
    )
    nats = mean(new, posterior) - float(posterior.weights @ log_prior)
    systematic = math.hypot(nats - flow.value, flow.systematic)
    return Measured(nats, math.sqrt(variance + systematic**2), (note, *flow.notes), systematic)


def _without_each_group(samples: Samples) -> list[tuple[Array, Samples]]:
    """For each of ten groups of rows, the mask of all other rows, and their samples."""
    everything = np.arange(len(samples))
    masks = [~np.isin(everything, everything[rows]) for rows in groups(samples, 10)]
    return [(kept, subset(samples, kept)) for kept in masks]
