"""What a probe is expected to add to a prior, from its errors alone."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np

from cosmogain.chains.checks import surveys
from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.common.results import Withheld
from cosmogain.models.build import Block, independent_models
from cosmogain.parameters import PARAMETERS
from cosmogain.posteriors.importance.space import Space
from cosmogain.stats import Forecast, forecast, thresholds
from cosmogain.stats.marginal_likelihood.support import cut_prior
from cosmogain.stats.predictive.mock_gains import check_count
from cosmogain.stats.predictive.span import Span
from cosmogain.study.evaluator import Evaluators, TargetEvaluator
from cosmogain.study.plan.targets import Target, Targets
from cosmogain.study.plan.usable import usable
from cosmogain.study.schema import Study, parse_study

_DRAWS = range(1024, 262_145)
_ATTEMPTS = (8192, 32_768, 131_072)
_FIRST_DRAWS, _NUISANCE_DRAWS = 64, 512
_PROBE = "the probe"
_NOT_CLASSES = (".txt", ".csv", ".tsv", ".dat", ".xlsx")


def run_forecast(
    prior: str | PathLike[str],
    probe: str | PathLike[str] | type,
    *,
    model: str = "lcdm",
    parameters: Sequence[str] | None = None,
    columns: Mapping[str, str] | None = None,
    options: Mapping[str, Any] | None = None,
    params: Block | None = None,
    theory: str | Block | None = None,
    n_draws: int | None = None,
    n_mocks: int = 2000,
    seed: int = 0,
) -> Forecast:
    """The information that a probe is expected to add to a prior, from its errors alone.

    This is the mutual information of parameters and data: the Kullback–Leibler divergence of posterior from
    prior, averaged over mock data that are drawn from the prior predictive distribution.

    Args:
        prior: A built-in name or a chain.
        probe: A table's file, or a likelihood with Gaussian errors. Its measured values play no part.
        model: A built-in model.
        parameters: Those of the prior to keep, by default all.
        columns: What a chain's columns hold, as for `load`.
        options: The probe's options.
        params: A cobaya `params` block, for further parameters.
        theory: A cobaya `theory` block.
        n_draws: Draws of the prior. By default, more are made until they resolve the mocks' posteriors.
        n_mocks: The number of mock data sets.
        seed: The seed of all draws.

    Returns:
        The expected gain and its spread, or the reason why there is none.
    """
    check_count(n_mocks)
    if n_draws is not None and n_draws not in _DRAWS:
        raise InputError(f"The number of draws must be from {_DRAWS[0]:,} to {_DRAWS[-1]:,}, not {n_draws}.")
    likelihood = {**_likelihood(probe), **(options or {})}
    kept = parameters if parameters is None or isinstance(parameters, str) else [*parameters]
    priors = {fspath(prior): {"parameters": kept, "columns": columns}}
    study = parse_study(
        {"models": model, "priors": priors, "probes": {_PROBE: likelihood}, "theory": theory, "seed": seed}
    )
    with independent_models():
        target = _target(study, fspath(prior), params or {}, models := Evaluators())
        evaluator = models.evaluator(target)
        if unused := [name for name in params or () if name in evaluator.unused]:
            raise InputError(f"Neither the probe nor the theory has a parameter {unused[0]!r}.")
        notes = [*target.notes, *evaluator.approximations, *evaluator.residual_approximations]
        assert target.stored is not None
        planned = surveys.as_mock(evaluator.surveys) | evaluator.surveys
        if shared := surveys.shared(target.stored.surveys, planned):
            raise InputError(
                f"The prior already has {', '.join(sorted(shared))}, which the probe would count twice. "
                "For new data with the errors of a real survey, give the probe the option mock=true."
            )
        try:
            # Sobol sequences come in powers of two.
            for count in (2 ** math.ceil(math.log2(n_draws)),) if n_draws else _ATTEMPTS:
                result = _forecast(target, evaluator, count, n_mocks, seed, found := list[str]())
                if result.expected_bits is not None or result.gaussian_expected_bits is None:
                    break
            notes += found
        except Withheld as refusal:
            result = Forecast(reason=refusal.reason)
    return replace(result, notes=(*notes, *result.notes))


def _likelihood(probe: str | PathLike[str] | type) -> Block:
    """The entry of a `likelihood` block for a table's file, a class or a class's name."""
    if isinstance(probe, type):
        return {"external": probe}
    name = fspath(probe)
    if Path(name).expanduser().is_file():
        return {"class": "cosmogain.probes.Table", "table": name, "forecast": True, "mock": False}
    if not all(map(str.isidentifier, name.split("."))) or Path(name).suffix.lower() in _NOT_CLASSES:
        raise InputError(f"There is no file {name}.")
    return {"class": name if "." in name else f"cosmogain.probes.{name}"}


def _target(study: Study, prior: str, params: Block, models: Evaluators) -> Target:
    """The prior times the probe."""
    model = replace(study.models[0], params=params)
    return usable(lambda targets: (targets.update(model, prior, [_PROBE]),), Targets(study), models)[0]


def _forecast(
    target: Target, evaluator: TargetEvaluator, n_draws: int, n_mocks: int, seed: int, notes: list[str]
) -> Forecast:
    """The forecast from `n_draws` draws of the prior. What it assumes is appended to `notes`."""
    stored = target.stored
    assert stored is not None
    of_cosmology = {*stored.names, *PARAMETERS}
    nuisance = {name: prior for name, prior in evaluator.priors.items() if name not in of_cosmology}
    cosmology = {name: prior for name, prior in evaluator.priors.items() if name in of_cosmology}
    space, rng = Space(stored, cosmology), np.random.default_rng(seed)
    values = np.tile(
        [0.0 if name in cosmology else nuisance[name].mean() for name in evaluator.names], (n_draws, 1)
    )
    values[:, [name in cosmology for name in evaluator.names]] = space.to_params(space.draw(n_draws, rng))
    span = Span()
    if not evaluator(values[:_FIRST_DRAWS], span).residuals.size:
        raise InputError(
            "A forecast needs a likelihood with Gaussian errors and a `last_residual`, as every "
            "GaussianProbe has. This one, with these options, gave none."
        )
    found = evaluator(values, span)
    kept = np.isfinite(found.log_like)
    if np.ptp(found.log_cuts[kept]) > 0:
        raise Withheld("The probe brings a `prior` of its own on the cosmology, which a forecast cannot use.")
    # Zero likelihood leaves a point in the prior, so the truth may lie where there is no prediction.
    accepted = np.isfinite(found.log_cuts)
    if (unknown := 1 - kept.sum() / accepted.sum()) > thresholds.MOST_UNPREDICTED:
        raise Withheld(
            f"The probe has zero likelihood, and so no prediction, in {unknown:.0%} of the prior. "
            "Narrow the prior, or use a theory that covers it."
        )
    if (fraction := accepted.mean()) < 0.99:
        notes.append(f"The theory rejects {1 - fraction:.0%} of the prior, and the rest is renormalised.")
    predictions = found.residuals[kept].astype(float)
    if nuisance:
        count = min(_NUISANCE_DRAWS, len(predictions))
        moved = np.column_stack([prior.rvs(count, random_state=rng) for prior in nuisance.values()])
        predictions = evaluator.without_nuisance([*nuisance], values[kept], predictions, span, moved)
        notes.append(f"Marginalised as Gaussian errors, on which they act linearly: {', '.join(nuisance)}.")
    # Predictions are smoother in the parameters than in the scores by which they were drawn.
    points = values[:, [evaluator.names.index(name) for name in (*stored.names, *space.own)]]

    def log_prior(at: Array) -> Array:
        shared, own = np.split(at, [len(stored.names)], axis=1)
        others = (prior.logpdf(column) for prior, column in zip(space.own.values(), own.T, strict=True))
        return np.asarray(sum(others, stored.density.log_pdf(shared)))

    return forecast(
        predictions,
        points=points[kept],
        log_prior=cut_prior(log_prior, points, kept),
        n_mocks=n_mocks,
        seed=seed,
    )
