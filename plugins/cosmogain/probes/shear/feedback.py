"""Baryonic feedback: the theory's HMcode-2020 (Mead et al. 2021), with its parameter log₁₀ T_AGN."""

from typing import Any

from cosmogain.common.errors import InputError

MODEL, HEATING = "mead2020_feedback", "HMCode_logT_AGN"
_NON_LINEAR_PRODUCTS = {"Pk_grid", "Pk_interpolator", "Cl", "lensed_scal_Cl", "source_Cl"}


def feedback_params() -> dict[str, Any]:
    """The `params` block of log₁₀ T_AGN, with the flat prior of KiDS-Legacy. Surveys in one run share it."""
    prior = {"min": 7.3, "max": 8.3}
    return {HEATING: {"prior": prior, "proposal": 0.2, "latex": r"\log_{10} T_\mathrm{AGN}"}}


def require_feedback(provider: Any) -> None:
    """Check that the theory's spectrum has HMcode's feedback, and select it in camb where that is safe.

    `Fast` gives each probe the model that it names. camb has one for the whole run.
    """
    theory = provider.requirement_providers["Pk_grid"]
    if HEATING not in theory.input_params:
        raise InputError(
            f"Its feedback is HMcode's, but {theory.get_name()} does not take {HEATING}. Use the theory "
            "cosmogain.theory.Fast or camb, or set `feedback: false`."
        )
    if (settings := getattr(theory, "nonlin_args", None)) is None:
        return
    step = f"Set `extra_args: {{halofit_version: {MODEL}}}` in camb"
    if "halofit_version" not in settings:
        for name, other in provider.model.likelihood.items():
            if HEATING not in other.input_params and _NON_LINEAR_PRODUCTS & set(other.get_requirements()):
                raise InputError(
                    f"camb has one non-linear model for the whole run, so {name} would get this feedback "
                    f"too. {step} to accept that, or use cosmogain.theory.Fast, which keeps them apart."
                )
    if (chosen := settings.setdefault("halofit_version", MODEL)) != MODEL:
        raise InputError(f"Its feedback is HMcode's, but camb has {chosen}. {step}, or `feedback: false`.")
