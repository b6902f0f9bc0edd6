"""Nuisance parameters in a forecast. One that shifts the predictions linearly is one more Gaussian error."""

from collections.abc import Sequence

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.stats import thresholds
from cosmogain.stats.predictive.forecast import expected_gaussian_bits


class NotLinear(Exception):
    """The nuisance parameters cannot be taken for Gaussian errors, and need `marginal.py`."""


def marginalised(predictions: Array, shifts: Array, offsets: Array, gaussian: Sequence[bool]) -> Array:
    """The whitened `predictions` (n, m), whitened again for errors that include the nuisance parameters.

    `shifts` (k, m) are what those do to the first k predictions, when they are `offsets` (k, names) standard
    deviations from their means. `gaussian` says which have Gaussian priors. It raises `NotLinear` if the
    shifts are not linear or depend on the cosmology, or if the shape of a prior matters.
    """
    design = np.column_stack([np.ones(len(offsets)), offsets])
    fit = np.linalg.lstsq(design, shifts)[0]
    slopes = fit[1:]
    misses = _whitened(shifts - design @ fit, slopes)
    if np.sqrt(np.sum(misses**2, axis=1).mean()) > thresholds.MOST_NUISANCE_MISS:
        raise NotLinear
    # A triangular factor of the predictions' covariance stands in for all of them.
    spread = np.linalg.qr(predictions - predictions.mean(axis=0), mode="r") / np.sqrt(len(predictions))
    for row in np.flatnonzero(np.logical_not(gaussian)).tolist():
        fixed, as_given, free = (_bits(spread, slopes, row, scale) for scale in (0, 1, 100))
        if min(fixed - as_given, as_given - free) > thresholds.NEGLIGIBLE_NUISANCE_BITS:
            raise NotLinear
    return _whitened(predictions, slopes)


def _whitened(rows: Array, slopes: Array) -> Array:
    """The rows times (1 + BᵀB)^(−1/2), for the slopes B."""
    _, strengths, axes = np.linalg.svd(slopes, full_matrices=False)
    return np.asarray(rows - (rows @ axes.T * (1 - (1 + strengths**2) ** -0.5)) @ axes)


def _bits(spread: Array, slopes: Array, row: int, scale: float) -> float:
    """The Gaussian ⟨D⟩ with the width of one nuisance parameter's prior multiplied by `scale`."""
    scaled = slopes * np.where(np.arange(len(slopes)) == row, scale, 1)[:, None]
    return expected_gaussian_bits(np.linalg.svdvals(_whitened(spread, scaled)) ** 2)
