"""Whether a theory that is not ours or a Boltzmann code has the expansion that its parameters suggest.

New physics that an option or the code itself sets has no parameter to show for it, so the theory is run.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from cosmogain.models.build import partial_model, quietly
from cosmogain.models.evaluator import Evaluator
from cosmogain.parameters import canonical, convert
from cosmogain.posteriors import validity

_REDSHIFTS = np.linspace(0, 2, 41)
_LIGHT_SPEED = 299_792.458
# Leaving out radiation and a 0.06 eV neutrino changes H by less than this share, up to z = 2.
_SAME = 0.003


def of_model(
    info: Mapping[str, Any], assumed: validity.Physics | None, centre: Callable[[], Mapping[str, float]]
) -> validity.Physics:
    """`validity.of_run`, with any change to H(z) or the distances that no parameter explains.

    It is looked for at the `centre` of a posterior that `assumed` a model without this run's theories.
    """
    run = validity.of_run(info)
    theories = {name: options or {} for name, options in (info.get("theory") or {}).items()}
    strange = [name for name, options in theories.items() if not validity.is_known_code(name, options)]
    if assumed is None or validity.own_parameters(run):
        return run
    if all(validity.option_key(name, theories[name], "") in assumed for name in strange):
        return run
    for quantity in ("Hubble", "angular_diameter_distance"):
        if (change := _change(info, centre(), quantity)) is not None:
            return run | ({"change to the expansion": f"{change:.1%}"} if change > _SAME else {})
    return run


def _change(info: Mapping[str, Any], centre: Mapping[str, float], quantity: str) -> float | None:
    """The largest relative change, or None if the theory does not give this quantity there."""
    try:
        with quietly():
            evaluator = Evaluator(partial_model(info))
            point = {name: centre.get(canonical(name), p.median()) for name, p in evaluator.priors.items()}
            found = evaluator.product(quantity, _REDSHIFTS, point.values())
            params = evaluator.model.parameterization
            given = params.constant_params() | point | params.input_params()
    except Exception:  # the theory is the user's code, and may raise anything
        return None
    values = validity.STANDARD | dict(centre) | {canonical(name): value for name, value in given.items()}
    hubble = values.get("H0", found[0] if quantity == "Hubble" else None)
    if hubble is not None and "omch2" in values and "ombh2" in values:
        neutrinos = values["mnu"] / convert("mnu", omnuh2=1.0)
        values["omegam"] = (values["omch2"] + values["ombh2"] + neutrinos) / (hubble / 100) ** 2
    if hubble is None or "omegam" not in values:
        return None
    return float(np.abs(found[1:] / _usual(quantity, hubble, values)[1:] - 1).max())


def _usual(quantity: str, hubble: float, values: Mapping[str, float]) -> Any:
    """H(z) or D_A(z) for matter, curvature and dark energy with w + wa (1 − a)."""
    from scipy.integrate import cumulative_simpson

    matter, omk, w, wa, x = values["omegam"], values["omk"], values["w"], values["wa"], 1 + _REDSHIFTS
    dark = (1 - matter - omk) * x ** (3 * (1 + w + wa)) * np.exp(-3 * wa * _REDSHIFTS / x)
    rate = np.sqrt(matter * x**3 + omk * x**2 + dark)
    if quantity == "Hubble":
        return hubble * rate
    chi = cumulative_simpson(1 / rate, x=_REDSHIFTS, initial=0)
    return _LIGHT_SPEED / hubble * chi * np.sinc(np.sqrt(-omk + 0j) * chi / np.pi).real / x
