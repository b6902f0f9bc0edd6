"""The fraction of a cobaya model's prior box that its `prior:` functions and its theories leave."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.common.options import option
from cosmogain.common.results import Measured
from cosmogain.models.build import build_model, input_file
from cosmogain.models.evaluator import Evaluator
from cosmogain.stats.marginal_likelihood.prior_volume import prior_fraction


def from_cube(distributions: Iterable[Any], cube: Array) -> Array:
    """The points (n, d) at these quantiles of the one-dimensional priors, which are scipy distributions."""
    quantiles = np.clip(cube, 1e-16, 1 - 1e-16).T
    return np.column_stack([prior.ppf(u) for prior, u in zip(distributions, quantiles, strict=True)])


def model_fraction(
    evaluator: Evaluator, computable: Callable[[Array], Array], *, tolerance: float = 0.01, seed: int = 0
) -> Measured:
    """ln of the surviving fraction, to within `tolerance`. `computable` stands for the evaluator's."""
    model, priors = evaluator.model, evaluator.priors.values()
    return prior_fraction(
        len(priors),
        (lambda cube: evaluator.log_cuts(from_cube(priors, cube))) if model.prior.external else None,
        (lambda cube: computable(from_cube(priors, cube))) if model.theory else None,
        tolerance=tolerance,
        cut_tolerance=tolerance / 3,
        seed=seed,
    )


def evaluated_fraction(source: str, model_file: Path | None, seed: int) -> Measured:
    """ln of the surviving fraction for the run `source`, from the model that its YAML file names."""
    from tqdm import tqdm

    if model_file is None:
        fraction = option("--prior-fraction", "`prior_fraction`")
        raise InputError(f"{source} has no updated.yaml of cobaya to evaluate. Give {fraction}.")
    with input_file(model_file) as info:
        evaluator = Evaluator(build_model(info))

        def computable(points: Array) -> Array:
            shown = tqdm(points[:, None], "Evaluating the prior", disable=None, leave=False)
            return np.concatenate([evaluator.computable(point) for point in shown])

        return model_fraction(evaluator, computable, tolerance=0.02, seed=seed)
