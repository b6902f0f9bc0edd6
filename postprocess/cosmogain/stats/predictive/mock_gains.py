"""The distribution of the relative entropy over mock data with Gaussian errors, from the prior predictive."""

import math
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.common.results import Measured, Withheld
from cosmogain.stats import thresholds
from cosmogain.stats.divergence.gaussian import LN2
from cosmogain.stats.predictive.laplace import LaplaceSampler, laplace_sampler
from cosmogain.stats.predictive.mock_posteriors import Divergences, reweighted
from cosmogain.stats.predictive.prior_predictive import Predictive

_MOCKS = range(20, 50_001)
_POOL = 32  # candidates for each mock
# If too many posteriors have fewer effective samples, those below a margin times that get new draws.
_ENOUGH_SAMPLES, _MARGIN = 40, 3
_TRIAL_MOCKS, _FEWEST_NEW, _MOST_NEW = 200, 48, 512
# The allowances that make up the systematic error, set on problems of known ⟨D⟩ (docs/methods/methods.md).
_GAP = 0.75  # of the mean gap between the two estimates of ln Z
_EMULATOR = 1.0  # of the gain that the polynomial's misses might add
_OWN_NOISE = 0.5  # of its correction to σ(D), which is too large for Sobol draws and too small for few


@dataclass(frozen=True, eq=False)
class MockGains:
    """The gains of mock data sets, from which their mean, their spread and a p-value follow."""

    bits: Array
    """D of each mock, in the order of its Gaussian approximation, on which the mocks are stratified."""
    effective_size: float
    """The median over the mocks' posteriors."""
    pool_noise: float
    """One over the number of independent candidates from which the mocks were taken."""
    bias: float
    """An allowance for what the importance sampling left unresolved, in bits."""
    variances: Array
    """The Monte Carlo variance of each mock's D, which adds to their spread."""
    notes: tuple[str, ...]

    def error(self, quantity: Array) -> float:
        """The Monte Carlo error of the mean of a quantity that is given for each mock."""
        within_strata = np.mean(np.diff(quantity) ** 2) / 2
        return math.sqrt(within_strata / len(quantity) + np.var(quantity) * self.pool_noise)

    @property
    def expected(self) -> Measured:
        """⟨D⟩."""
        error = math.hypot(self.error(self.bits), self.bias)
        return Measured(float(self.bits.mean()), error, systematic=self.bias)

    @property
    def sigma(self) -> Measured:
        """σ(D), without the Monte Carlo variance of each mock's D."""
        spread = float(self.bits.std(ddof=1))
        sigma = math.sqrt(max(spread**2 - self.variances.mean(), 0))
        sampling = self.error((self.bits - self.bits.mean()) ** 2) / (spread + sigma or 1)
        systematic = math.hypot(self.bias, _OWN_NOISE * (spread - sigma))
        return Measured(sigma, math.hypot(sampling, systematic), systematic=systematic)

    def p_value(self, observed: Measured) -> Measured:
        """The chance of a D at least as large as the observed one, in bits.

        Its systematic error is what the `bias` does to it, and what the mocks' own noise would do once more.
        """
        from scipy.special import ndtr

        bits = observed.value

        def chance(reached: Array) -> float:
            return float(1 + reached.sum()) / (1 + len(self.bits))

        def shifted(by: float) -> float:
            return (chance(self.bits >= bits - by) - chance(self.bits >= bits + by)) / 2

        larger = self.bits >= bits
        blurred = chance(ndtr((self.bits - bits) / np.sqrt(self.variances + 1e-300)))
        systematic = math.hypot(shifted(self.bias), blurred - chance(larger))
        counting = math.hypot(self.error(larger.astype(float)), 1 / (1 + len(larger)))
        error = math.hypot(counting, shifted(observed.error), systematic)
        return Measured(chance(larger), error, systematic=systematic)


def check_count(count: int) -> None:
    """Refuse a number of mocks that is out of range."""
    if count not in _MOCKS:
        raise InputError(f"The number of mocks must be from {_MOCKS[0]} to {_MOCKS[-1]:,}, not {count}.")


def mock_gains(prior: Predictive, count: int, seed: int) -> MockGains:
    """D = ⟨ln L⟩ − ln Z of `count` mock data sets. It is withheld if their posteriors cannot be resolved."""
    check_count(count)
    rng = np.random.default_rng(seed)
    truths, noise = _stratified(prior, count, rng)
    found = reweighted(prior.y, prior.log_weights, prior.y[truths] + noise, truths)
    lacking = np.mean(found.size < _ENOUGH_SAMPLES)
    notes: tuple[str, ...] = ()
    bias, remedy = 0.0, "Give the draws' `points` too."
    if prior.points is not None and (lacking > thresholds.MOST_LOST_MOCKS or not _is_resolved(found)):
        # A mock that only just has enough lies where chance put extra draws, so its D is too low.
        undersampled = np.flatnonzero(found.size < _MARGIN * _ENOUGH_SAMPLES)
        try:
            sampler = laplace_sampler(prior, truths[undersampled], noise[undersampled], rng)
            found, notes = _refined(found, undersampled, sampler, rng), sampler.notes
            bias = _EMULATOR * sampler.bias * len(undersampled) / count
        except Withheld as withheld:
            remedy = withheld.reason
        except np.linalg.LinAlgError:
            remedy = "New draws cannot be placed, since the predictions are too steep for double precision."
    if not _is_resolved(found):
        raise Withheld(
            f"The data are too informative for {len(prior.y):,} draws of the prior: a typical mock's "
            f"posterior rests on {np.median(found.size):.0f} of them. {remedy}"
        )
    kept = found.gap < thresholds.LOST_GAP
    bits, weights = np.maximum(found.nats[kept], 0) / LN2, np.exp(prior.log_weights)
    bias += _GAP * abs(np.minimum(found.gap, 2 * thresholds.LOST_GAP).mean()) / LN2
    pool_noise = 1 / (_POOL * count) + float(weights @ weights)
    variances = found.variance[kept] / LN2**2
    return MockGains(bits, float(np.median(found.size)), pool_noise, float(bias), variances, notes)


def observed_gain(prior: Predictive, data: Array, seed: int) -> Measured:
    """D of real data in bits, and its error.

    Surprising data rest on few of the prior's draws, which makes D low. So they get new ones, as mocks do.
    """
    y = (data - prior.centre) @ prior.axes
    found, bias = reweighted(prior.y, prior.log_weights, y[None], None), 0.0
    if prior.points is not None and found.size[0] < _MARGIN * _ENOUGH_SAMPLES:
        rng = np.random.default_rng(seed)
        with suppress(Withheld, np.linalg.LinAlgError):
            sampler = laplace_sampler(prior, np.arange(1), np.zeros_like(y), rng)
            if (again := sampler.observed(y, rng)).size[0] > _MARGIN * _ENOUGH_SAMPLES:
                found, bias = again, _EMULATOR * sampler.bias
    if found.size[0] < thresholds.LEAST_MOCK_SAMPLES:
        wanted = "its `bits`" if prior.points is not None else "its `bits`, or the draws' `points`"
        raise Withheld(f"The data's posterior rests on {found.size[0]:.0f} of the draws. Give {wanted}.")
    return Measured(float(found.nats[0]) / LN2, math.hypot(math.sqrt(found.variance[0]) / LN2, bias))


def _is_resolved(found: Divergences) -> bool:
    """Whether few enough mocks are lost or rest on few draws, and the two estimates of ln Z agree."""
    lost, thin = found.gap >= thresholds.LOST_GAP, found.size < thresholds.LEAST_MOCK_SAMPLES
    return bool(
        lost.mean() <= thresholds.MOST_LOST_MOCKS
        and thin.mean() <= thresholds.MOST_THIN_MOCKS
        and found.gap[~lost].mean() <= thresholds.MOST_MEAN_GAP
    )


def _stratified(prior: Predictive, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Each mock's true draw and its noise: one from each run of candidates with a like Gaussian gain."""
    weights, pool = np.exp(prior.log_weights), _POOL * count
    truths = np.searchsorted(np.cumsum(weights), (np.arange(pool) + rng.random()) / pool).clip(
        max=len(weights) - 1
    )
    noise = rng.standard_normal((pool, prior.y.shape[1]), dtype=np.float32)
    variances = weights @ prior.y**2
    order = np.argsort((prior.y[truths] + noise) ** 2 @ (variances / (1 + variances) ** 2))
    chosen = order[_POOL * np.arange(count) + rng.integers(_POOL, size=count)]
    return truths[chosen], noise[chosen].astype(float)


def _refined(
    found: Divergences, undersampled: Array, sampler: LaplaceSampler, rng: np.random.Generator
) -> Divergences:
    """The results, with those of the undersampled mocks replaced by Laplace importance sampling.

    All get as many draws as a trial asks for: to repeat only those that fared badly would bias the rest.
    """
    columns, rows = np.array(found), np.arange(len(undersampled))
    trial = sampler.divergences(rows[:: len(rows) // _TRIAL_MOCKS + 1], _FEWEST_NEW, rng)
    count = np.clip(_FEWEST_NEW * _ENOUGH_SAMPLES * np.mean(1 / trial.size), _FEWEST_NEW, _MOST_NEW)
    columns[:, undersampled] = sampler.divergences(rows, int(count), rng)
    if not _is_resolved(Divergences(*columns)):
        raise Withheld("New draws around its peak miss part of it, as they do if it has several modes.")
    return Divergences(*columns)
