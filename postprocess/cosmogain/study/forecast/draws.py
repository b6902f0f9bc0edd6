"""The probe's predictions at draws of the prior, with its nuisance parameters marginalised or marked."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError, listed
from cosmogain.common.results import Aside, Withheld
from cosmogain.models.evaluator import Evaluated
from cosmogain.parameters import completed
from cosmogain.posteriors.importance.space import Space
from cosmogain.posteriors.stored import StoredPosterior
from cosmogain.stats import thresholds
from cosmogain.stats.marginal_likelihood.support import cut_prior
from cosmogain.stats.predictive.nuisance import NotLinear
from cosmogain.stats.predictive.prior_predictive import Predictive, predictive
from cosmogain.stats.predictive.span import Span
from cosmogain.study.evaluator import TargetEvaluator

_FIRST_DRAWS, _TRIAL_DRAWS, _NUISANCE_DRAWS = 16, 128, 512
_FOR_EMULATOR = 4096


@dataclass(frozen=True, eq=False)
class Draws:
    """What the prior predicts, with the parameters that get errors, and what is assumed."""

    predictive: Predictive
    names: tuple[str, ...]
    derived: dict[str, Array]
    notes: list[str]


class Predictor:
    """Evaluates a probe on a prior. The parameters outside `cosmology` are nuisance parameters.

    The probe may bring a smooth `prior` on the cosmology only if it is `cuts_known` to be in `stored`.
    """

    def __init__(
        self,
        stored: StoredPosterior,
        evaluator: TargetEvaluator,
        cosmology: Collection[str],
        cuts_known: bool,
    ) -> None:
        self._stored, self._evaluator, self._cuts_known = stored, evaluator, cuts_known
        self._nuisance = {name: prior for name, prior in evaluator.priors.items() if name not in cosmology}
        self._space = Space(stored, {n: prior for n, prior in evaluator.priors.items() if n in cosmology})
        self._is_nuisance = np.array([name in self._nuisance for name in evaluator.names])

    def draws(self, count: int, seed: int, *, exactly: bool) -> Draws:
        """From `count` draws. Unless `exactly` so, there are fewer where only an emulator needs them."""
        rng, span, nuisance = np.random.default_rng(seed), Span(), self._nuisance
        points = self._space.draw(count, rng)
        # The prior's centre is among them, for the contours.
        points[0] = [self._stored.centre.get(name, 0.0) for name in self._space.names]
        values = np.empty((count, self._is_nuisance.size))
        values[:, ~self._is_nuisance] = self._space.to_params(points)
        values[:, self._is_nuisance] = [prior.mean() for prior in nuisance.values()]
        if not np.isfinite(values).all():
            raise Withheld("A nuisance parameter has a prior without a mean. Give it lighter tails.")
        first = self._evaluator(values[:_FIRST_DRAWS], span)
        if np.isfinite(first.log_like).any() and not first.residuals.size:
            raise InputError(
                "A forecast needs a likelihood with Gaussian errors and a `last_residual`, as every "
                "GaussianProbe has. This one, with these options, gave none."
            )
        if not nuisance:
            return self._collected(values, self._evaluated(values, span), [])
        space = Space(None, nuisance)
        moved = rng.permutation(space.to_params(space.draw(count, rng)))
        with suppress(NotLinear):
            if (trial := max(_TRIAL_DRAWS, 4 * len(nuisance))) < count:
                self._linear(values[:trial], self._evaluator(values[:trial], span), moved, span)
            found = self._linear(values, self._evaluated(values, span), moved[:_NUISANCE_DRAWS], span)
            note = f"Marginalised as Gaussian errors, on which they act linearly: {listed([*nuisance], 40)}."
            return self._collected(values, found, [Aside(note)])
        values[:, self._is_nuisance] = moved
        values = values if exactly else values[:_FOR_EMULATOR]
        note = f"Marginalised in each mock, about its own best fit: {listed([*nuisance], 40)}."
        return self._collected(values, self._evaluated(values, span), [Aside(note)], marginalise=True)

    def _evaluated(self, values: Array, span: Span) -> Evaluated:
        """The model at these values, unless it leaves too much of the prior without a prediction."""
        found = self._evaluator(values, span)
        kept, accepted = np.isfinite(found.log_like), np.isfinite(found.log_cuts)
        if not accepted.any():
            raise Withheld("The theory rejects all of the prior.")
        # Zero likelihood leaves a point in the prior, so the truth may lie where there is no prediction.
        if (unknown := 1 - kept.sum() / accepted.sum()) > thresholds.MOST_UNPREDICTED:
            raise Withheld(
                f"The probe has zero likelihood, and so no prediction, in {unknown:.0%} of the prior. "
                "Narrow the prior, or use a theory that covers it."
            )
        if not self._cuts_known and np.ptp(found.log_cuts[kept]) > 0:
            raise Withheld(
                "The probe brings a `prior` of its own on the cosmology, which a forecast cannot use."
            )
        return found

    def _linear(self, values: Array, found: Evaluated, moved: Array, span: Span) -> Evaluated:
        """With the nuisance parameters in the errors, or else `NotLinear`."""
        if not (kept := np.isfinite(found.log_like)).any():
            return found
        names, residuals = [*self._nuisance], found.residuals[kept].astype(float)
        residuals = self._evaluator.without_nuisance(
            names, values[kept], residuals, span, moved[: kept.sum()]
        )
        whole = np.zeros((len(values), residuals.shape[1]))
        whole[kept] = residuals
        return found._replace(residuals=whole)

    def _collected(
        self, values: Array, found: Evaluated, notes: list[str], *, marginalise: bool = False
    ) -> Draws:
        """The draws that have predictions. To `marginalise`, their nuisance parameters are kept."""
        evaluator, stored, own = self._evaluator, self._stored, self._space.own
        kept, names = np.isfinite(found.log_like), self._space.names
        if (fraction := np.isfinite(found.log_cuts).mean()) < 0.99:
            notes = [
                f"The theory rejects {1 - fraction:.0%} of the prior, and the rest is renormalised.",
                *notes,
            ]
        # Predictions are smoother in the parameters than in the scores by which they were drawn.
        points = values[:, [evaluator.names.index(name) for name in names]]

        def log_prior(at: Array) -> Array:
            shared, rest = np.split(at, [len(stored.names)], axis=1)
            others = (prior.logpdf(column) for prior, column in zip(own.values(), rest.T, strict=True))
            return np.asarray(sum(others, stored.density.log_pdf(shared)))

        columns = np.hstack([points, values[:, self._is_nuisance]]) if marginalise else points
        nuisance = [*self._nuisance.values()] if marginalise else []
        density = cut_prior(log_prior, points, kept)
        prior = predictive(found.residuals[kept].astype(float), None, columns[kept], density, nuisance)
        # What a probe derives may depend on its nuisance parameters.
        of_probes = {name for probe in evaluator.probes.values() for name in probe.output_params}
        derived = dict(zip(evaluator.derived, found.derived[kept].T, strict=True))
        derived = {name: x for name, x in derived.items() if name not in of_probes and np.isfinite(x).all()}
        known = derived | dict(zip(names, points[kept].T, strict=True))
        if {"sigma8", "omegam"} <= known.keys() and known["omegam"].min() > 0:
            derived["S8"] = np.asarray(completed({name: known[name] for name in ("sigma8", "omegam")})["S8"])
        return Draws(prior, names, derived, notes)
