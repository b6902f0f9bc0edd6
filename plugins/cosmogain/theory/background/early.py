"""Derived parameters of the early universe that inputs written for camb often list. CAMB computes them."""

from collections.abc import Mapping
from typing import Any

from cosmogain.common.errors import InputError
from cosmogain.theory.background.expansion import Background
from cosmogain.theory.background.neutrinos import STANDARD_NNU


def abundance(background: Background, params: Mapping[str, Any], name: str) -> float:
    """`Y_He`, `Y_p` or `DH`, from CAMB's table of nucleosynthesis."""
    from camb import bbn

    try:
        predictor = bbn.get_predictor(params.get("bbn_predictor"))
    except OSError:
        raise InputError(f"extra_args: CAMB has no bbn_predictor {params['bbn_predictor']!r}.") from None
    return float(getattr(predictor, name)(background.ombh2, params.get("nnu", STANDARD_NNU) - STANDARD_NNU))


def reionisation_redshift(background: Background, params: Mapping[str, float]) -> float:
    """The redshift of CAMB's tanh reionisation that gives the optical depth `tau`, or NaN if none does."""
    import camb

    if "tau" not in params:
        raise InputError("To compute the redshift of reionisation, `params` must give tau.")
    b, model = background, background.dark_energy.tangent
    cosmology: dict[str, Any] = {"ombh2": b.ombh2, "omch2": b.omch2, "omk": b.omk, "mnu": b.neutrinos.mnu}
    try:
        settings = camb.CAMBparams().set_cosmology(H0=100 * b.h, tau=params["tau"], **cosmology)
        return float(settings.set_dark_energy(model.w, wa=model.wa, dark_energy_model="ppf").get_zre())
    except (camb.CAMBError, ValueError):  # no redshift gives this tau, which changes no likelihood here
        return float("nan")
