"""The posteriors of mock and of real data under one prior, with or without nuisance parameters."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.results import Aside, Measured, Withheld
from cosmogain.stats import thresholds
from cosmogain.stats.divergence.gaussian import LN2
from cosmogain.stats.predictive.emulated import EmulatedPrior, emulated, straightened
from cosmogain.stats.predictive.laplace import POINTS, LaplaceSampler, laplace_sampler
from cosmogain.stats.predictive.marginal import Marginaliser
from cosmogain.stats.predictive.mock_posteriors import Divergences, posterior_weights, reweighted
from cosmogain.stats.predictive.prior_predictive import Predictive

ENOUGH_SAMPLES, MARGIN = 40, 3
"""If too many posteriors have fewer effective samples, those below a margin times that get new draws."""
NUISANCE_BITS = 0.01
"""An allowance for the few draws of the nuisance parameters."""
_MARGINAL_DRAWS = 512  # of the prior, for each mock with nuisance parameters
_REPEATS = 8
_ENOUGH_FOR_CONTOURS = 2000


class Posteriors:
    """Posteriors by reweighting the prior's draws, or if those are too few, from new ones on an emulator."""

    def __init__(self, prior: Predictive, seed: int) -> None:
        self.prior, self.rng = prior, np.random.default_rng(seed)

    @cached_property
    def emulated(self) -> EmulatedPrior:
        """The prior with its polynomial, which is fitted on first use."""
        return emulated(self.prior, self.rng)

    def straighten(self) -> None:
        """From now on, make new draws in the combinations of parameters that the data measure."""
        prior = straightened(self.prior, self.emulated)
        note = Aside("They were drawn in what the data measure, with a density fitted to the prior there.")
        notes = (*self.emulated.notes, note)
        self.prior, self.emulated = prior, replace(emulated(prior, self.rng), notes=notes)

    @cached_property
    def _marginaliser(self) -> Marginaliser:
        return Marginaliser(self.emulated, self.prior.nuisance)

    def of_mocks(self, truths: Array, noise: Array) -> tuple[Divergences, Callable[[], LaplaceSampler]]:
        """The mocks made from these draws and this noise, reweighted; and what makes new draws for them.

        For new draws the data are made by the emulator too, so that only the errors of its slopes matter.
        """
        if self.prior.nuisance:
            mocks = self._marginaliser.mocks(truths, noise)
            return mocks.reweighted(_MARGINAL_DRAWS, self.rng), lambda: mocks.sampler(self.rng)

        def sampler() -> LaplaceSampler:
            prior = self.emulated
            return laplace_sampler(prior, prior.model(prior.points[truths]) + noise, truths)

        return reweighted(self.prior, self.prior.y[truths] + noise, truths), sampler

    def observed_gain(self, data: Array) -> Measured:
        """D of real data in bits, and its error.

        Surprising data rest on few of the prior's draws, which makes D low. So they too get new ones.
        """
        prior, rng = self.prior, self.rng
        y = (data - prior.centre) @ prior.axes
        real = self._marginaliser.observed(y) if prior.nuisance else None
        # Only repeats show the noise from the draws of the nuisance parameters.
        repeats = range(_REPEATS if real else 1)
        count, bias = POINTS // len(repeats), NUISANCE_BITS + self.emulated.bias if real else 0.0
        found = Divergences.join(
            real.reweighted(count, rng) if real else reweighted(prior, y[None], None) for _ in repeats
        )
        if prior.points is not None and found.size.mean() < MARGIN * ENOUGH_SAMPLES:
            with suppress(Withheld, np.linalg.LinAlgError):
                sampler = real.sampler(rng) if real else laplace_sampler(self.emulated, y[None], None)
                again = Divergences.join(sampler.divergences(np.arange(1), count, rng) for _ in repeats)
                if again.size.sum() > max(MARGIN * ENOUGH_SAMPLES, found.size.sum()):
                    found, bias = again, max(bias, self.emulated.bias)
        if (size := found.size.mean()) < thresholds.LEAST_MOCK_SAMPLES:
            wanted = "its `bits`" if prior.points is not None else "its `bits`, or the draws' `points`"
            raise Withheld(f"The data's posterior rests on {size:.0f} of the draws. Give {wanted}.")
        variance = found.nats.var(ddof=1) / len(repeats) if real else found.variance[0]
        return Measured(float(found.nats.mean()) / LN2, math.hypot(math.sqrt(variance) / LN2, bias))

    def noiseless(self, draw: int) -> tuple[Array, Array]:
        """The prior's `quantities` and their weights, for data that are exactly one draw's prediction."""
        prior = self.prior
        data = self._marginaliser.noiseless(draw) if prior.nuisance else None
        if data:
            log_like = data.log_like(self.emulated.points[:, : data.model.dim], self.rng)
        else:
            log_like = -0.5 * np.sum((prior.y - prior.y[draw]) ** 2, axis=1)
        found = prior.quantities, posterior_weights(log_like[None], prior.log_weights)[0][0]
        if prior.points is not None and found[1] @ found[1] > 1 / _ENOUGH_FOR_CONTOURS:
            with suppress(Withheld, np.linalg.LinAlgError):
                fit = self.emulated
                sampler = (
                    data.sampler(self.rng)
                    if data
                    else laplace_sampler(fit, fit.model(fit.points[[draw]]), None)
                )
                found = min(found, sampler.posterior(self.rng), key=lambda each: each[1] @ each[1])
        return found
