"""A live cobaya model, seen from the unit cube. Everything here runs the model's code."""

import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.common.results import Measured, Withheld
from cosmogain.stats.marginal_likelihood.prior_volume import prior_fraction


def from_cube(distributions: list[Any], cube: Array) -> Array:
    """The points (n, d) at these quantiles of the one-dimensional priors, which are scipy distributions."""
    quantiles = np.clip(cube, 1e-16, 1 - 1e-16).T
    return np.column_stack([prior.ppf(u) for prior, u in zip(distributions, quantiles, strict=True)])


def theory_succeeds(model: Any, points: Array) -> Array:
    """Whether each point can be computed. A likelihood of zero is data, and counts as a success."""
    succeeded = np.empty(len(points), dtype=bool)
    theories = list(model.theory.values())
    for row, point in enumerate(points):
        # cobaya reports a failure as zero likelihood, but only a success replaces a theory's state.
        before = [getattr(theory, "_current_state", None) for theory in theories]
        model.loglikes(point, cached=False)
        succeeded[row] = all(
            getattr(theory, "_current_state", None) is not state
            for theory, state in zip(theories, before, strict=True)
        )
    return succeeded


def model_fraction(
    model: Any, *, tolerance: float = 0.01, seed: int = 0, succeeds: Callable[[Array], Array] | None = None
) -> Measured:
    """The surviving fraction of a model's prior. `succeeds` replaces `theory_succeeds` if given."""
    prior = model.prior

    def ln_cuts(cube: Array) -> Array:
        inputs = map(model.parameterization.to_input, from_cube(prior.pdf, cube))
        return np.array([sum(prior.logps_external(values)) for values in inputs], dtype=float)

    def computable(cube: Array) -> Array:
        points = from_cube(prior.pdf, cube)
        return succeeds(points) if succeeds else theory_succeeds(model, points)

    return prior_fraction(
        prior.d(),
        ln_cuts if prior.external else None,
        computable if model.theory else None,
        tolerance=tolerance,
        cut_tolerance=tolerance / 3,
        seed=seed,
    )


def evaluated_fraction(source: str, model_file: Path | None, seed: int) -> Measured:
    """The surviving fraction of a cobaya run's prior, from the model that its YAML file names."""
    from cobaya.model import get_model
    from cobaya.yaml import yaml_load_file
    from tqdm import tqdm

    if model_file is None:
        raise InputError(f"{source} has no updated.yaml of cobaya to evaluate. Give --prior-fraction.")
    # cobaya logs to standard output, which belongs to the result.
    with redirect_stdout(sys.stderr), tqdm(desc="Evaluating the prior", disable=None, leave=False) as bar:

        def succeeds(points: Array) -> Array:
            outcomes = []
            for point in points:
                outcomes.append(theory_succeeds(model, point[None])[0])
                bar.update()
            return np.array(outcomes)

        try:
            info = yaml_load_file(str(model_file))
            blocks = ("params", "prior", "likelihood", "theory", "packages_path")
            model = get_model({block: info[block] for block in blocks if info.get(block)})
            return model_fraction(model, tolerance=0.02, seed=seed, succeeds=succeeds)
        except Withheld:
            raise
        except Exception as error:  # the model is the user's code, and may raise anything
            raise InputError(f"Cannot evaluate {model_file}: {error}") from error
