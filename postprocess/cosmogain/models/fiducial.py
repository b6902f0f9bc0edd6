"""A model of one likelihood in a known cosmology, for making mock data and for checking probes."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from cobaya.input import update_info
from cobaya.model import Model

from cosmogain.common.errors import InputError
from cosmogain.data import load_figures

Block = Mapping[str, Any]
# People give the first of each; theories take the second.
_CONVERSIONS: dict[str, tuple[str, Callable[[float], float]]] = {
    "logA": ("As", lambda x: 1e-10 * math.exp(x)),
    "theta_MC_100": ("cosmomc_theta", lambda x: x / 100),
}
_REPLACES = {"sigma8": "As", "cosmomc_theta": "H0"}


def _for_theories(values: Block) -> dict[str, Any]:
    converted = dict(values)
    for name, (taken, convert) in _CONVERSIONS.items():
        if isinstance(values.get(name), int | float):
            converted[taken] = convert(converted.pop(name))
    return converted


_PLANCK = load_figures("posteriors")["planck2018"]
COSMOLOGY: dict[str, float] = _for_theories(dict(zip(_PLANCK["params"], _PLANCK["mean"], strict=True)))


def fiducial_model(
    likelihood: Block,
    theory: Block,
    given: Block,
    defaults: Block = COSMOLOGY,
    packages_path: str | None = None,
) -> Model:
    """`given` replaces `defaults`, and must all be used. Both are cobaya `params` blocks."""
    given = _for_theories(given)
    replaced = {_REPLACES.get(name) for name in given}
    params = {name: param for name, param in defaults.items() if name not in replaced} | given
    # cobaya's `one` takes the parameters that this likelihood has no use for.
    info = update_info({"params": params, "likelihood": {**likelihood, "one": None}, "theory": dict(theory)})
    # `get_model` would reset the logging of the run that asks for this model.
    model = Model(
        info["params"],
        info["likelihood"],
        info_theory=info.get("theory"),
        packages_path=packages_path,
        stop_at_error=True,
        skip_unused_theories=True,
    )
    taken = {name for code in model.theory.values() for name in code.input_params}
    computed = {name for code in model.theory.values() for name in code.get_can_provide_params()} - {"rdrag"}
    for name in given.keys() - taken:
        if name in computed:
            raise InputError(
                f"The theory computes {name}. Set one of its inputs: {', '.join(COSMOLOGY)}, ..."
            )
        if name in model.likelihood["one"].input_params and name not in defaults:
            raise InputError(f"Neither the probe nor the theory has a parameter {name!r}.")
    return model


def centre(model: Model) -> list[float]:
    """Of each sampled parameter: the middle of its `ref`, or else of its prior."""
    starts = (
        prior if ref is None or (isinstance(ref, float) and math.isnan(ref)) else ref
        for ref, prior in zip(model.prior.ref_pdf, model.prior.pdf, strict=True)
    )
    return [float(start.median() if hasattr(start, "median") else start) for start in starts]
