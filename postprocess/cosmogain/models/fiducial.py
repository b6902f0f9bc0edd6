"""A model of one likelihood in a known cosmology, for making mock data and for checking probes."""

import math
from typing import Any

from cosmogain.common.errors import InputError
from cosmogain.data import load_figures
from cosmogain.models.build import Block, build_model
from cosmogain.models.evaluator import Evaluator
from cosmogain.parameters import THEORY_INPUTS, conversion

_REPLACES = {"sigma8": "As", "cosmomc_theta": "H0"}


def _for_theories(values: Block) -> dict[str, Any]:
    """The values, with logA and 100 θ converted to what theories take."""
    converted = dict(values)
    for name, taken in THEORY_INPUTS.items():
        if isinstance(values.get(name), int | float):
            converted[taken] = float(conversion(taken, name).formula(converted.pop(name)))
    return converted


_PLANCK = load_figures("posteriors")["planck2018"]
COSMOLOGY: dict[str, float] = _for_theories(dict(zip(_PLANCK["params"], _PLANCK["mean"], strict=True)))


def fiducial_model(
    likelihood: Block,
    theory: Block,
    given: Block,
    defaults: Block = COSMOLOGY,
    packages_path: str | None = None,
) -> Evaluator:
    """The model of these cobaya blocks. The parameters `given` replace `defaults`, and must all be used."""
    given = _for_theories(given)
    replaced = {_REPLACES.get(name) for name in given}
    params = {name: param for name, param in defaults.items() if name not in replaced} | given
    # cobaya's `one` takes the parameters that this likelihood has no use for.
    info = {"params": params, "likelihood": {**likelihood, "one": None}, "theory": dict(theory)}
    model = build_model(
        info | {"packages_path": packages_path}, stop_at_error=True, skip_unused_theories=True
    )
    evaluator = Evaluator(model)
    for name in given.keys() - evaluator.theory_inputs:
        if name in evaluator.theory_outputs - {"rdrag"}:
            raise InputError(
                f"The theory computes {name}. Set one of its inputs: {', '.join(COSMOLOGY)}, ..."
            )
        if name in model.likelihood["one"].input_params and name not in defaults:
            raise InputError(f"Neither the probe nor the theory has a parameter {name!r}.")
    return evaluator


def centre(evaluator: Evaluator) -> list[float]:
    """A central value of each sampled parameter: the median of its `ref`, or else of its prior."""
    starts = (
        prior if ref is None or (isinstance(ref, float) and math.isnan(ref)) else ref
        for ref, prior in zip(evaluator.model.prior.ref_pdf, evaluator.priors.values(), strict=True)
    )
    return [float(start.median() if hasattr(start, "median") else start) for start in starts]
