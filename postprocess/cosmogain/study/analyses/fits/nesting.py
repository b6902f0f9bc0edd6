"""Where one model is another: found by comparing their predictions, so that it holds for a user's too."""

from functools import cached_property

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError, listed
from cosmogain.common.results import Withheld
from cosmogain.models.prior import from_cube
from cosmogain.parameters import canonical
from cosmogain.stats import thresholds
from cosmogain.stats.comparison.goodness import square_root
from cosmogain.stats.comparison.likelihood_ratio import (
    Nesting,
    extra_parameters,
    marginal_response,
    null_value,
    require_within,
)
from cosmogain.study.analyses.fits.fit import Fit
from cosmogain.study.analyses.fits.residuals import (
    COUNTED,
    bounds_of,
    prior_covariance,
    residuals_at,
    slopes,
    steps_of,
)
from cosmogain.study.evaluator import TargetEvaluator
from cosmogain.study.importance.posterior import TargetPosterior

_VALUES_OF_UNDEFINED = 32
_MOST_ITERATIONS = 30
_FAR = 1e6
_MEASURED = 4.0  # a parameter's precision, where its prior has 1


def _same(first: Array | None, second: Array | None) -> bool:
    """Whether two predictions exist and do not differ."""
    return first is not None and second is not None and np.allclose(first, second, rtol=0, atol=1e-6)


class Embedding:
    """The simple model's posterior within the extended model's parameters."""

    def __init__(
        self,
        simple: TargetPosterior,
        prior: TargetPosterior,
        extended: TargetPosterior,
        fits: tuple[Fit, Fit],
    ) -> None:
        """`prior` is that of `extended`, and `fits` are those of the two models."""
        self._simple, self._prior, self._run, self._fits = simple, prior, extended, fits
        self._names = extended.evaluator.names
        self._bounds = bounds_of(extended)
        self._best = np.array([fits[1].best_fit[name] for name in self._names])
        self._steps = steps_of(extended, np.array(fits[1].curvature))
        self.extra = [*extra_parameters(simple.evaluator.names, self._names), *self._awakened()]
        self._at = [self._names.index(name) for name in self.extra]

    def _awakened(self) -> list[str]:
        """The shared parameters that only the extended model uses, such as a signal's frequency."""
        evaluator, stored = self._simple.evaluator, self._run.target.stored
        best, found = {name: self._fits[0].best_fit[name] for name in evaluator.names}, []
        for name, curvature in zip(self._names, np.diag(self._fits[1].curvature), strict=True):
            if name not in best or (stored and name in stored.names):
                continue
            if curvature * (prior := evaluator.priors[name]).var() > _MEASURED:
                moved = [best | {name: value} for value in (best[name], *prior.ppf([0.1, 0.9]))]
                at_best, *others = (self._vector(evaluator, np.array([*each.values()])) for each in moved)
                if all(_same(at_best, each) for each in others):
                    found.append(name)
        return found

    def nesting(self) -> Nesting:
        """The null values, and the geometry that sets the distribution of Δχ². It raises `Withheld`."""
        values = self._null()
        require_within(dict(zip(self.extra, values, strict=True)), self._bounds[self._at])
        undefined = [index for index in range(len(values)) if self._is_undefined(values, index)]
        defined = [index for index in range(len(values)) if index not in undefined]
        names = tuple(self.extra[index] for index in undefined)
        if not defined:
            raise Withheld(f"These data do not depend on {listed(names)}.")
        if undefined and not self._has_residuals:
            raise Withheld(
                f"At the null, {listed(names)} has no effect, so Δχ² is not distributed as χ². Allowing for "
                "that needs probes with Gaussian errors."
            )
        trials = np.tile(values, (_VALUES_OF_UNDEFINED if undefined else 1, 1))
        if undefined:
            from scipy.stats import qmc

            cube = qmc.Sobol(len(undefined), rng=0).random(len(trials))
            trials[:, undefined] = from_cube([self._run.evaluator.priors[name] for name in names], cube)
        at = [self._at[index] for index in defined]
        null = {self._names[index]: float(value) for index, value in zip(at, values[defined], strict=True)}
        return Nesting(null, self._bounds[at], self._responses(values, trials, at), names)

    @cached_property
    def _has_residuals(self) -> bool:
        evaluator = self._run.evaluator
        return len(residuals_at(evaluator, self._best)[1]) == len(evaluator.probes) > 0

    @cached_property
    def _trials(self) -> list[tuple[Array, Array]]:
        """The simple model's best fit and some draws, in the extended one's parameters, with predictions."""
        names = self._simple.evaluator.names
        samples, count = self._simple.samples(names), 2 if self._has_residuals else 2 * len(self.extra) + 6
        rows = np.searchsorted(np.cumsum(samples.weights), (np.arange(count) + 0.5) / count)
        trials = []
        for point in ([self._fits[0].best_fit[name] for name in names], *samples.values[rows]):
            values = {canonical(name): value for name, value in zip(names, point, strict=True)}
            moved = np.array([values.get(canonical(name), 0.0) for name in self._names])
            if (prediction := self._vector(self._simple.evaluator, np.array(point))) is not None:
                trials.append((moved, prediction))
        return trials

    def _vector(self, evaluator: TargetEvaluator, point: Array) -> Array | None:
        """The whitened residuals, or ln L if a probe has none. None where there is no prediction."""
        try:
            ln_l, residuals = residuals_at(evaluator, point)
        except InputError:  # a trial value of ours is outside the theory's range
            return None
        if ln_l == -np.inf:
            return None
        return np.concatenate([*residuals.values()]) if self._has_residuals else np.array([ln_l])

    def _point(self, shared: Array, values: Array) -> Array:
        point = shared.copy()
        point[self._at] = values
        return point

    def _shifts(self, values: Array) -> Array:
        """How the predictions at these extra values differ from the simple model's. Its norm is the rms."""
        shifts = []
        for shared, wanted in self._trials:
            found = self._vector(self._run.evaluator, self._point(shared, values))
            shifts.append(np.full(wanted.size, _FAR) if found is None else found - wanted)
        return np.asarray(np.concatenate(shifts) / np.sqrt(len(shifts)))

    def _null(self) -> Array:
        """The values that the simple model gives the extra parameters, or else the result of a search."""
        from scipy.optimize import least_squares

        best, (low, high) = self._best[self._at], self._bounds[self._at].T
        stated = (null_value(name, self._simple.evaluator.fixed) for name in self.extra)
        start = np.array([own if value is None else value for value, own in zip(stated, best, strict=True)])
        most = thresholds.MOST_NEUTRINO_SHIFT if "mnu" in self.extra else thresholds.MOST_NULL_SHIFT
        if np.linalg.norm(self._shifts(start)) < most:
            return start
        scale = np.sqrt(np.diag(self._run.samples(self.extra).cov))
        for origin in (start.clip(low, high), best):
            found = least_squares(
                lambda u, origin=origin: self._shifts(origin + scale * u),
                0 * origin,
                bounds=((low - origin) / scale, (high - origin) / scale),
                method="dogbox",
                max_nfev=_MOST_ITERATIONS,
            )
            if np.linalg.norm(found.fun) < thresholds.MOST_NULL_SHIFT:
                values = origin + scale * found.x
                rounded = (
                    np.array([*map(round, values, (2 - np.log10(scale)).astype(int))]).clip(low, high) + 0.0
                )
                return rounded if np.linalg.norm(self._shifts(rounded)) < most else np.asarray(values)
        raise Withheld(
            f"The models are not nested: no allowed {listed(self.extra)} was found to give the first model's "
            "predictions. So Δχ² has no σ."
        )

    def _is_undefined(self, values: Array, index: int) -> bool:
        """Whether one extra parameter changes nothing while the others are at their null values."""
        at_null, moved = self._shifts(values), values.copy()
        for value in self._run.evaluator.priors[self.extra[index]].ppf([0.1, 0.9]):
            moved[index] = value
            if np.linalg.norm(self._shifts(moved) - at_null) > thresholds.MOST_NULL_SHIFT:
                return False
        return True

    def _responses(self, null: Array, trials: Array, defined: list[int]) -> list[Array]:
        """`Nesting.responses` at these values of the extra parameters. Without residuals, at the best fit."""
        shared = [index for index in range(len(self._names)) if index not in self._at]
        names, widening = [self._names[index] for index in shared], 1.0 if self._has_residuals else COUNTED
        covariance = prior_covariance(self._prior, self._run, names, measured=widening)
        if not self._has_residuals:
            root = square_root(np.array(self._fits[1].curvature))
            return [marginal_response(root[:, defined], root[:, shared], covariance)]

        def jacobian(values: Array, columns: list[int]) -> Array:
            point = self._point(self._trials[0][0], values)

            def vector(moved: Array) -> Array | None:
                point[columns] = moved
                return self._vector(self._run.evaluator, point)

            return slopes(vector, point[columns], self._steps[columns], self._bounds[columns])

        absorbed = jacobian(null, shared)
        return [marginal_response(jacobian(values, defined), absorbed, covariance) for values in trials]
