"""Measured shear correlation functions, whatever file they came from. Angles are in arcminutes."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.interpolate import PchipInterpolator

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError, unknown
from cosmogain.probes.shear.limber import SourceBin

FUNCTIONS = ("xi_plus", "xi_minus")
# Ten redshift bins with twenty angles have 2,200 measurements.
MOST_POINTS, _MOST_BINS = 6000, 40
_AVERAGES = ("file", "log", "none")
# In a bin of this ratio of edges, the mean of 1/θ is 2% from its value at the geometric centre.
_WIDE_BIN = 1.5
# The correlations that KiDS-1000 published differ from their transpose by about 0.02.
_ASYMMETRY = 0.05


@dataclass(frozen=True)
class ShearData:
    """ξ± with their covariance and the sources' n(z). Arrays list the measurements in any order."""

    path: Path
    sources: tuple[SourceBin, ...]
    bins: Array
    """[measurement, 2], counted from 0."""
    is_minus: Array
    theta: Array
    values: Array
    covariance: Array
    edges: Array | None = None
    """[measurement, 2], if the file has them."""
    names: tuple[str, str] = ("xip", "xim")
    """What CosmoSIS's cuts call ξ+ and ξ−."""
    others: tuple[str, ...] = ()
    """What they call the file's other statistics."""
    in_arcminutes: bool = True
    """Whether the file itself is."""

    def __post_init__(self) -> None:
        require_size(self.path, self.values.size, len(self.sources))
        if not ((self.theta > 0) & (self.theta <= 180 * 60)).all():
            raise InputError(f"{self.path}: every angle must lie between 0 and 180°. Is their unit right?")
        rows = np.column_stack([self.is_minus, np.sort(self.bins, axis=1), self.theta])
        if len(np.unique(rows, axis=0)) < len(rows):
            raise InputError(f"{self.path} has a measurement twice, with the same bins and angle.")

    def annuli(self, average: str) -> tuple[Array, Array]:
        """The least and the greatest angle over which each prediction is averaged."""
        if average not in _AVERAGES:
            raise unknown("angular_bins", average, _AVERAGES)
        if average == "file" and self.edges is not None:
            low, high = self.edges.T
            if not ((low >= 0) & (low <= self.theta) & (self.theta <= high) & (high <= 180 * 60)).all():
                raise InputError(f"{self.path}: some angles lie outside their own bins' edges.")
            return low, high
        ratio = self._ratio_of_angles()
        if average == "log":
            if ratio is None:
                raise InputError(f"{self.path}: `angular_bins: log` needs angles evenly spaced in ln θ.")
            return self.theta / ratio**0.5, self.theta * ratio**0.5
        if average == "file" and ratio is not None and ratio > _WIDE_BIN:
            raise InputError(
                f"{self.path} has no edges of angular bins, and its angles rise by a factor of {ratio:.3g}. "
                "If they are the geometric centres of bins, set `angular_bins: log`. To predict at the "
                "angles themselves, set `angular_bins: none`."
            )
        return self.theta, self.theta

    def _ratio_of_angles(self) -> float | None:
        """The ratio of neighbouring angles if it is constant, which that of mean separations is not."""
        steps = np.diff(np.unique(np.log(self.theta)))
        steps = steps[steps > 1e-4]
        return float(np.exp(steps.mean())) if steps.size and np.ptp(steps) < 0.01 * steps.mean() else None


class Modes(NamedTuple):
    """COSEBIs with their covariance and the sources' n(z). Bins and modes count from 0."""

    sources: tuple[SourceBin, ...]
    bins: Array
    mode: Array
    values: Array
    covariance: Array


def require_size(path: Path, points: int, bins: int = 0) -> None:
    """Refuse more measurements or redshift bins than the limits."""
    if points > MOST_POINTS:
        raise InputError(f"{path} has {points:,} measurements of ξ±, and the limit is {MOST_POINTS:,}.")
    if bins > _MOST_BINS:
        raise InputError(f"{path} has {bins} redshift bins, and the limit is {_MOST_BINS}.")


def symmetrised(covariance: Array) -> Array:
    """The mean of a matrix and its transpose. One that is far from symmetric is left to be refused."""
    errors = np.sqrt(np.abs(np.diag(covariance)))
    is_near = (np.abs(covariance - covariance.T) <= _ASYMMETRY * np.outer(errors, errors)).all()
    return (covariance + covariance.T) / 2 if is_near else covariance


def sampled_sources(z: Array, density: Array, name: str) -> SourceBin:
    """A redshift bin, from n(z) at points in any order and with any normalisation."""
    order = np.argsort(z)
    z, density = np.asarray(z, dtype=float)[order], np.asarray(density, dtype=float)[order]
    if not (z.size > 2 and np.isfinite(z).all() and z[0] >= 0 and (np.diff(z) > 0).all()):
        raise InputError(f"{name} needs at least three redshifts, all different and none negative.")
    # Calibrated distributions dip a little below zero.
    if not (np.isfinite(density).all() and density.sum() > 0.5 * np.abs(density).sum()):
        raise InputError(f"{name} is not a distribution: it is empty, negative or not finite.")
    if 0 < z[0] < z[1] - z[0]:
        z, density = np.append(0.0, z), np.append(0.0, density)
    edges = np.interp(np.arange(8 * z.size - 7) / 8, np.arange(z.size), z)
    return SourceBin(edges, np.diff(PchipInterpolator(z, density / density.max()).antiderivative()(edges)))
