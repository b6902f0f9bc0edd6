"""The model that a posterior assumed, and whether it still holds in another.

The CMB measures θ, ω_b and ω_c. Its H0, Ω_m and σ8 are inferred from those in one model, and are other
numbers in the next. So a posterior can move to another model only in parameters that the change leaves alone.
"""

import math
import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from cosmogain.chains.chain import Chain
from cosmogain.chains.checks.surveys import POSTERIOR
from cosmogain.common.errors import InputError
from cosmogain.models.build import is_derived
from cosmogain.parameters import PARAMETERS, canonical, convert

Physics = Mapping[str, float | str | None]
"""The parameters that define a model: the value of each, or None if it varies. The rest are `STANDARD`."""

# The value in flat ΛCDM, and the rounding or convention by which analyses differ from it.
_KNOWN = {name: (p.standard or 0.0, p.tolerance) for name, p in PARAMETERS.items() if p.tolerance}
_KNOWN["TCMB"] = 2.7255, 1e-3
STANDARD = {name: value for name, (value, _) in _KNOWN.items()}
# The CMB gives these almost independently of the late expansion (Lemos & Lewis 2023, arXiv:2302.12911).
EARLY = frozenset({"thetastar", "TCMB", *(name for name, p in PARAMETERS.items() if p.early)})
_LATE, _BEFORE_RECOMBINATION = _KNOWN.keys() - EARLY, _KNOWN.keys() & EARLY
_CODES = re.compile(r"camb|classy|cosmogain\.theory\.\w+")
# These name a start, a precision or a model of non-linear scales, and leave the cosmology as it is.
_NO_PHYSICS = re.compile(
    r"hmcode|halofit|t_?agn|pivot|accura|boost|max|tol|zre|^(thetastar|c_min|eta_0)$", re.I
)
_OF_COBAYA = ("class", "python_path", "path", "speed", "version", "stop_at_error")
_OPTION = "'s option "
_DARK_ENERGY = ("dark_energy_model", "w_of_a", "density_of_a")
_MASSLESS_PER_MASSIVE = 1.0132  # what each of CLASS's massive neutrinos adds to N_eff


def is_known_code(name: str, options: Mapping[str, Any] | None) -> bool:
    """Whether an entry of a `theory` block is a Boltzmann code or one of ours."""
    return bool(_CODES.fullmatch(str((options or {}).get("class") or name)))


def option_key(name: str, options: Mapping[str, Any], option: str) -> str:
    """The name in `Physics` of an option of a user's theory. It counts only between runs of that theory."""
    return f"{options.get('class') or name}{_OPTION}{option}"


def of_run(settings: Mapping[str, Any]) -> dict[str, float | str | None]:
    """The model of a cobaya run, from its updated input: what its theories are really given."""
    params = {name: _constant(entry) for name, entry in (settings.get("params") or {}).items()}
    inputs = {name for name, entry in (settings.get("params") or {}).items() if not is_derived(entry)}
    theories = {name: options or {} for name, options in (settings.get("theory") or {}).items()}
    if not theories:
        return _known({name: params[name] for name in inputs})
    given: dict[str, Any] = {}
    for name, options in (settings.get("likelihood") or {}).items():
        if name != "one" and POSTERIOR not in (name, (options or {}).get("class")):
            given |= {p: params.get(p) for p in (options or {}).get("input_params") or () if p in _LATE}
    own: dict[str, Any] = {}
    choices: dict[str, float | str | None] = {}
    for name, options in theories.items():
        taken = {p: params.get(p) for p in options.get("input_params", inputs)}
        extra = options.get("extra_args") or {}
        given |= taken | extra
        if "input_params" in options:
            own |= taken
        if not is_known_code(name, options):
            own |= {p: value for p, value in extra.items() if isinstance(value, float)}
            choices |= {option_key(name, options, ""): "used"} | {
                option_key(name, options, key): value if isinstance(value, str) else float(value)
                for key, value in (options | extra).items()
                if isinstance(value, int | float | str) and key not in _OF_COBAYA and _is_new(key)
            }
        for key in _DARK_ENERGY:
            if (choice := extra.get(key, options.get(key))) and str(choice).lower() not in ("ppf", "fluid"):
                own[key] = " ".join(str(choice).split())
    found = _known(given)
    if "mnu" not in found:
        if any("classy" in name for name in theories):
            found["mnu"] = 0.0
        elif not any(is_known_code(*item) for item in theories.items()) and params.get("mnu") is not None:
            found["mnu"] = params["mnu"]  # a theory without neutrinos contradicts no mass
    return found | choices | {name: value for name, value in own.items() if _is_new(name)}


def of_chain(chain: Chain) -> dict[str, float | str | None]:
    """The model of a chain, as far as its files tell."""
    if chain.settings.get("theory"):
        return of_run(chain.settings)
    given: dict[str, Any] = {**chain.fixed, **dict.fromkeys(chain.missing)}
    for name, values in chain.columns.items():
        if not np.ptp(values):
            given[name] = float(values[0])
        elif name in chain.sampled or name in _LATE:
            given[name] = None
    # Y_He follows from ω_b unless it was sampled, whatever a file lists for it.
    if given.get("YHe", 0) is not None or chain.derived is None:
        given.pop("YHe", None)
    if {"omegal", "omegam"} <= chain.columns.keys():
        given.pop("omegal", None)
        given |= {"omk": None} if np.ptp(chain.column("omegal") + chain.column("omegam")) > 0.01 else {}
    return _known(given)


def require_same_model(
    source: str,
    names: Collection[str],
    assumed: Physics,
    run: Physics,
    late_data: Collection[str],
    instead: Mapping[str, str],
    otherwise: str,
) -> list[str]:
    """Refuse a posterior in `names`, made in the model `assumed`, where `run` gives them another meaning.

    `late_data` are its measurements of the late universe, which tie every parameter to that model. `instead`
    has advice for some parameters, and `otherwise` for the rest. The result is a note on what is taken for
    granted, if the models differ.
    """
    for name in names:
        if name in assumed and run.get(name, 0) is not None:
            use = (
                "needs `theory: camb`"
                if name in _BEFORE_RECOMBINATION - {"nnu"}
                else "needs a run that does too"
            )
            raise InputError(f"{source} varies {name}, which this run does not. It {use}.")
    changed = [
        name
        for name in {**run, **assumed}
        if name not in names and not _same(name, assumed.get(name, ...), run.get(name, ...))
        if _OPTION not in name or (name in assumed and name in run)
    ]
    if not changed:
        left = [name.removesuffix(_OPTION) for name in assumed if name.endswith(_OPTION) and name not in run]
        return [f"{source} was made with {name}, whose model is taken to be this run's." for name in left]
    # camb's models of dark energy, other than the fluid and PPF, are all of early dark energy.
    early = [name for name in changed if name in (*_BEFORE_RECOMBINATION, "dark_energy_model")]
    steady = EARLY - {"omegamh2"} if "mnu" in changed else EARLY
    moved = [name for name in names if early or late_data or name not in steady]
    if not moved:
        return [
            f"{source} is used in {', '.join(names)} only, which are taken not to depend on "
            f"{', '.join(changed)}. That is an approximation, and holds only if the physics before "
            "recombination is unchanged."
        ]
    name = (early or changed)[0]
    advice = (len(changed) == 1 and instead.get(name)) or otherwise
    if early:
        why = f"{name} changes the early universe too, so all of its parameters would shift."
        advice += ", with `theory: camb`" if name not in (*run, "nnu") else ""
    elif late_data:
        why = f"Its data ({', '.join(sorted(late_data))}) tie all of its parameters to the late universe."
    else:
        why = f"Its {moved[0]} would mean something else there."
        why += " A CMB posterior cut down to the `parameters` theta_MC_100, ombh2 and omch2 would hold."
    raise InputError(
        f"{source} was made with {_state(name, assumed)}, and this run has {_state(name, run)}. {why} "
        f"Keep the model as it was, or {advice}."
    )


def own_parameters(model: Physics) -> list[str]:
    """The parameters of a model that a user's theory adds."""
    return [name for name in model if name not in STANDARD and _OPTION not in name]


def is_standard(name: str, value: float | str | None) -> bool:
    """Whether this is the parameter's value in flat ΛCDM, to within rounding."""
    return _same(name, value, ...)


def _same(name: str, *values: Any) -> bool:
    """Whether two values of a parameter agree. `...` stands for one that a model does not mention."""
    standard, rounding = _KNOWN.get(name, (..., 0.0))
    first, second = (standard if value is ... else value for value in values)
    if isinstance(first, float) and isinstance(second, float):
        return math.isclose(first, second, rel_tol=1e-6, abs_tol=rounding)
    return bool(first == second)


def _state(name: str, physics: Physics) -> str:
    """What a model does with a parameter, in words."""
    if name not in physics and name not in STANDARD:
        return f"no {name}"
    value = physics.get(name, STANDARD.get(name))
    return f"{name} free" if value is None else f"{name} = {value:{'g' if isinstance(value, float) else ''}}"


def _known(given: Mapping[str, Any]) -> dict[str, float | str | None]:
    """The parameters of `STANDARD`, from any of their names. Of two names, the less standard counts."""
    massive = (_number(given.get("N_ncdm")) or 0) * (_number(given.get("deg_ncdm")) or 1)
    # The parameter that each stands for, as a factor and an offset.
    others = {
        "omnuh2": ("mnu", convert("mnu", omnuh2=1.0), 0.0),
        "m_ncdm": ("mnu", _number(given.get("deg_ncdm")) or 1, 0.0),
        "N_ur": ("nnu", 1.0, _MASSLESS_PER_MASSIVE * (massive or "m_ncdm" in given)),
        "T_cmb": ("TCMB", 1.0, 0.0),
    }
    usual = {name: canonical(name) for name in given}
    found: dict[str, float | str | None] = {}
    for name, entry in given.items():
        ours, factor, offset = others.get(name, (usual[name], 1.0, 0.0))
        if ours == "omegal" and entry is None:
            ours = "omk"
        if ours in _KNOWN and not (name in others and ours in usual.values()):
            value = None if (number := _number(entry)) is None else factor * number + offset
            if is_standard(ours, found.get(ours, STANDARD[ours])):
                found[ours] = value
    return found


def _is_new(name: str) -> bool:
    """Whether an input of a theory is unknown to ΛCDM and to the extensions of `STANDARD`."""
    known = (*PARAMETERS, *_KNOWN, "m_ncdm", "deg_ncdm", "N_ncdm", "N_ur", "T_cmb")
    return canonical(name) not in known and not _NO_PHYSICS.search(name)


def _constant(entry: Any) -> float | None:
    """The value of an entry of a `params` block, or None if it varies."""
    return _number(entry.get("value") if isinstance(entry, Mapping) else entry)


def _number(value: Any) -> float | None:
    """The value as a number, or None. CLASS's list of neutrino masses counts as its sum."""
    try:
        return sum(map(float, str(value).split(",")))
    except ValueError:
        return None
