"""Running a forecast from end to end."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike, fspath
from typing import Any

from cosmogain.chains.checks import surveys
from cosmogain.chains.in_memory import with_names
from cosmogain.common.errors import InputError
from cosmogain.common.results import Withheld
from cosmogain.models.build import Block, independent_models
from cosmogain.parameters import PARAMETERS, canonical
from cosmogain.posteriors.stored import StoredPosterior
from cosmogain.report.answers.forecast import ForecastResult
from cosmogain.stats import Forecast, Samples, effective_size
from cosmogain.stats.predictive.expected_errors import checked_pair, quantities_of
from cosmogain.stats.predictive.forecast import forecast_of
from cosmogain.stats.predictive.mock_gains import check_count
from cosmogain.study.evaluator import Evaluators, TargetEvaluator
from cosmogain.study.forecast.draws import Predictor
from cosmogain.study.forecast.inputs import PROBE, Inputs, inputs_of, likelihood_of
from cosmogain.study.forecast.prior import sampled, surveys_in
from cosmogain.study.plan.targets import Target, Targets
from cosmogain.study.plan.usable import usable

_DRAWS = range(1024, 262_145)
_NOISELESS = "These are mock data, without noise."  # a forecast makes its own
_ATTEMPTS = (8192, 32_768, 131_072)


def run_forecast(
    prior: Any,
    probe: str | PathLike[str] | type | Block,
    *,
    model: str | None = None,
    parameters: Sequence[str] | None = None,
    columns: Mapping[str, str] | None = None,
    options: Mapping[str, Any] | None = None,
    params: Block | None = None,
    theory: str | Block | None = None,
    pair: Sequence[str] | None = None,
    n_draws: int | None = None,
    n_mocks: int = 2000,
    seed: int = 0,
) -> ForecastResult:
    """The information that a probe is expected to add to a prior, and the errors to expect, before any data.

    The gain is the mutual information of parameters and data: the Kullback–Leibler divergence of posterior
    from prior, averaged over mock data that are drawn from the prior predictive distribution.

    Args:
        prior: A built-in posterior, anything that `load` takes, or a study's YAML file; or several data sets,
            as a list or as "planck2018+desi_dr2+DESDovekie".
        probe: A table's file, a likelihood with Gaussian errors, or a shear survey's options as a mapping or
            a YAML file. Measured values play no part.
        model: A built-in model, or one in the YAML file. By default its first, or else lcdm.
        parameters: Those of a stored prior to keep, by default all.
        columns: What a chain's columns hold, as for `load`.
        options: The probe's options.
        params: A cobaya `params` block, for further parameters.
        theory: A cobaya `theory` block.
        pair: The two parameters of the figure of merit and the contours, by default w and wa.
        n_draws: Draws of the prior. By default, more are made until they resolve the mocks' posteriors.
        n_mocks: The number of mock data sets.
        seed: The seed of all draws.

    Returns:
        The expected gain, errors and figure of merit, or the reason why there are none.
    """
    prior = with_names(prior)
    check_count(n_mocks)
    if n_draws is not None and n_draws not in _DRAWS:
        raise InputError(f"The number of draws must be from {_DRAWS[0]:,} to {_DRAWS[-1]:,}, not {n_draws}.")
    pair = pair if pair is None or isinstance(pair, str) else [*map(canonical, pair)]
    kept = parameters if parameters is None or isinstance(parameters, str) else [*parameters]
    likelihood = {**likelihood_of(probe), **(options or {})}
    stored_options, settings = {"parameters": kept, "columns": columns}, {"theory": theory, "seed": seed}
    inputs = inputs_of(prior, likelihood, stored_options, model, settings)
    contours = None
    with independent_models():
        stored, predictor, notes = _prepared(inputs, params or {}, pair)
        try:
            # Sobol sequences come in powers of two.
            for count in (2 ** math.ceil(math.log2(n_draws)),) if n_draws else _ATTEMPTS:
                draws = predictor.draws(count, seed, exactly=n_draws is not None)
                quantities = quantities_of(draws.predictive, draws.names, draws.derived, pair)
                result, after = forecast_of(draws.predictive, quantities, n_mocks, seed, draws=True)
                if result.expected_bits is not None or result.gaussian_expected_bits is None:
                    break
            notes += draws.notes
            contours = (quantities.prior, after) if quantities and after else None
        except Withheld as refusal:
            result = Forecast(reason=refusal.reason)
    result = replace(_with_prior_noise(result, stored), notes=(*dict.fromkeys([*notes, *result.notes]),))
    name = (
        probe.__name__ if isinstance(probe, type) else "the survey" if isinstance(probe, Mapping) else probe
    )
    known, chosen = " + ".join(inputs.known), inputs.study.models[0].name
    return ForecastResult(**vars(result), prior=known, probe=fspath(name), model=chosen, samples=contours)


def _prepared(
    inputs: Inputs, params: Block, pair: Sequence[str] | None
) -> tuple[StoredPosterior, Predictor, list[str]]:
    """The prior, what evaluates the probe on it, and their notes. Bad input is found before any sampling."""
    study, models, targets = inputs.study, Evaluators(), Targets(inputs.study)
    source, written = study.stored_in(inputs.known), study.models[0]
    model = replace(written, params={**written.params, **params})

    def target_of(names: Sequence[str], centre: Mapping[str, float] | None = None) -> Target:
        return usable(lambda each: (each.combination(model, names),), targets, models, centre)[0]

    with_probe = [source, PROBE] if source else [PROBE]
    evaluator = models.evaluator(target := target_of(with_probe))
    # A stored posterior is the prior as it is. Anything more has to be sampled.
    known = target_of(inputs.known) if inputs.known != (source,) or written.prior else None
    before = models.evaluator(known) if known else evaluator
    if misspelt := [name for name in params if name in evaluator.unused & before.unused]:
        raise InputError(f"Neither the probe nor the theory has a parameter {misspelt[0]!r}.")
    held = target.stored.surveys if target.stored else frozenset()
    _require_new(evaluator, surveys_in(known, study, models) if known else held)
    of_probe = {name for probe in evaluator.probes.values() for name in probe.input_params} | before.nuisance
    of_prior = target.stored.names if target.stored else study.box.params if study.box else ()
    cosmology = {*PARAMETERS, *of_prior, *(written.params.keys() - of_probe - {*params} - evaluator.nuisance)}
    names = [name for name in evaluator.names if name in cosmology]
    checked_pair(pair, [*names, *evaluator.derived, *["S8"] * evaluator.needs_power])
    stored, notes = sampled(known, names, study, models) if known else (target.stored, [])
    assert stored is not None
    if known:
        if both := sorted(
            {*before.names} & {*evaluator.names} - cosmology - before.unused - evaluator.unused
        ):
            notes.append(f"What the prior's data tell of {', '.join(both)} is not carried over to the probe.")
        evaluator = models.evaluator(target := target_of(with_probe, stored.centre))
    said = (text.replace(_NOISELESS, "").strip() for text in evaluator.approximations)
    notes += [*target.notes, *filter(None, said), *evaluator.residual_approximations]
    cuts_known = bool(known) and {*(evaluator.info.get("prior") or ())} <= {*target.info["prior"]}
    return stored, Predictor(stored, evaluator.with_residuals(), cosmology, cuts_known), notes


def _require_new(evaluator: TargetEvaluator, known: frozenset[str]) -> None:
    """Refuse a probe whose data are known already."""
    if shared := surveys.shared(known, surveys.as_mock(evaluator.surveys) | evaluator.surveys):
        raise InputError(
            f"The prior already has {', '.join(sorted(shared))}, which the probe would count twice. "
            "For new data with the errors of a real survey, give the probe the option mock=true."
        )


def _with_prior_noise(result: Forecast, stored: StoredPosterior) -> Forecast:
    """With the errors that a prior of n effective samples brings: σ(D) / √n, and 1 / √n of a pair's area."""
    if not isinstance(stored.known, Samples) or result.sigma_bits is None:
        return result
    noise, merit = effective_size(stored.known) ** -0.5, result.figure_of_merit
    return replace(
        result,
        expected_bits_err=math.hypot(result.expected_bits_err or 0, noise * result.sigma_bits),
        figure_of_merit_err=merit and math.hypot(result.figure_of_merit_err or 0, noise * merit),
    )
