"""The distribution of the relative entropy over mock data with Gaussian errors, from the prior predictive."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.common.results import Aside, Measured, Withheld
from cosmogain.stats import thresholds
from cosmogain.stats.divergence.gaussian import LN2
from cosmogain.stats.predictive.laplace import LaplaceSampler
from cosmogain.stats.predictive.mock_posteriors import Divergences
from cosmogain.stats.predictive.posteriors import ENOUGH_SAMPLES, MARGIN, NUISANCE_BITS, Posteriors
from cosmogain.stats.predictive.prior_predictive import Predictive

_MOCKS = range(20, 50_001)
_POOL = 32  # candidates for each mock
_TRIAL_MOCKS, _FEWEST_NEW, _MOST_NEW = 200, 48, 512
# A mock whose new draws give fewer effective samples, or a larger gap, is drawn again. So many are, at most.
_HARD_SAMPLES, _HARD_GAP, _HARD_DRAWS, _MOST_HARD = 10, 0.5, 2048, 0.04
_WORST_EXCESS = 10.0  # nats, which one mock may count for
# The allowances that make up the systematic error, set on problems of known ⟨D⟩ (docs/methods/forecasts.md).
_GAP = 0.75  # of the mean gap between the two estimates of ln Z
_EMULATOR = 1.0  # of the gain that the polynomial's misses might add
_OWN_NOISE = 0.5  # of its correction to σ(D), which is too large for Sobol draws and too small for few


@dataclass(frozen=True, eq=False)
class MockGains:
    """The gains of mock data sets, from which their mean, their spread and a p-value follow."""

    bits: Array
    """D of each mock, in the order of its Gaussian approximation, on which the mocks are stratified."""
    pool_noise: float
    """One over the number of independent candidates from which the mocks were taken."""
    bias: float
    """An allowance for what the importance sampling left unresolved, in bits."""
    variances: Array
    """The Monte Carlo variance of each mock's D, which adds to their spread."""
    notes: tuple[str, ...]
    sizes: Array
    """The effective size of each mock's posterior."""
    spreads: Array
    """Its variances of the prior's `quantities`."""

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


def mock_gains(posteriors: Posteriors, count: int) -> MockGains:
    """D = ⟨ln L⟩ − ln Z of `count` mock data sets. It is withheld if their posteriors cannot be resolved."""
    check_count(count)
    prior, rng = posteriors.prior, posteriors.rng
    truths, noise = _stratified(prior, count, rng)
    found, make_sampler = posteriors.of_mocks(truths, noise)
    lacking = np.mean(found.size < ENOUGH_SAMPLES)
    emulated, remedy = count * bool(prior.nuisance), "Give the draws' `points` too."
    if prior.points is not None and (lacking > thresholds.MOST_LOST_MOCKS or not _is_resolved(found)):
        # A mock that only just has enough lies where chance put extra draws, so its D is too low.
        undersampled = np.flatnonzero(found.size < MARGIN * ENOUGH_SAMPLES)
        try:
            found = _refined(found, undersampled, make_sampler, posteriors)
            emulated = max(emulated, len(undersampled))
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
    bias = _GAP * abs(np.minimum(found.gap, 2 * thresholds.LOST_GAP).mean()) / LN2
    notes: tuple[str, ...] = ()
    if emulated:
        bias += _EMULATOR * posteriors.emulated.bias * emulated / count
        used = f"{emulated:,} mocks used a polynomial in place of the predictions. Errors allow for that."
        notes = (Aside(used), *posteriors.emulated.notes)
    if prior.nuisance:
        bias += NUISANCE_BITS + _miscalibration(found.excess[kept])
    pool_noise = 1 / (_POOL * count) + float(weights @ weights)
    variances = found.variance[kept] / LN2**2
    return MockGains(bits, pool_noise, float(bias), variances, notes, found.size[kept], found.spreads[kept])


def _miscalibration(excess: Array) -> float:
    """What the marginal likelihoods claim beyond what their truths bear out, in bits, less twice its noise.

    The truth is a draw of the exact posterior, so its ln L is on average ⟨ln L⟩.
    """
    clipped = np.clip(excess, -_WORST_EXCESS, _WORST_EXCESS)
    bits = math.sqrt(max(clipped.mean() ** 2 - 4 * clipped.var() / len(clipped), 0)) / LN2
    if bits > max(thresholds.MOST_MISCALIBRATION_BITS, 4 * clipped.std() / math.sqrt(len(clipped)) / LN2):
        raise Withheld(
            "With the nuisance parameters marginalised, the mocks' posteriors miss their truths by "
            f"{bits:.1g} bits. Fix those that act least linearly, or give them narrower priors."
        )
    return bits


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
    found: Divergences, rows: Array, make_sampler: Callable[[], LaplaceSampler], posteriors: Posteriors
) -> Divergences:
    """The results, with those of these undersampled mocks replaced by Laplace importance sampling.

    All get as many draws as a trial asks for: to repeat only those that fared badly would bias the rest.
    The few that fail outright are drawn again, more widely. Their peak is beyond an edge of the prior, which
    Newton's method does not see, so that nearly all their draws are wasted and D can be off by several bits.
    """
    rng, tried = posteriors.rng, rows[:: len(rows) // _TRIAL_MOCKS + 1]
    trial = (sampler := make_sampler()).divergences(tried, _FEWEST_NEW, rng)
    if np.mean(trial.gap >= thresholds.LOST_GAP) > _MOST_HARD and not posteriors.prior.nuisance:
        posteriors.straighten()
        trial = (sampler := make_sampler()).divergences(tried, _FEWEST_NEW, rng)
    count = np.clip(_FEWEST_NEW * ENOUGH_SAMPLES * np.mean(1 / trial.size), _FEWEST_NEW, _MOST_NEW)
    found = found.replaced(rows, new := sampler.divergences(rows, int(count), rng))
    failure = np.maximum(_HARD_SAMPLES / new.size, new.gap / _HARD_GAP)
    worst = np.argsort(-failure)[: math.ceil(_MOST_HARD * len(found.size))]
    if (hard := rows[worst[failure[worst] > 1]]).size:
        found = found.replaced(hard, sampler.divergences(hard, _HARD_DRAWS, rng))
    if not _is_resolved(found):
        raise Withheld("New draws around its peak miss part of it, as they do if it has several modes.")
    return found
