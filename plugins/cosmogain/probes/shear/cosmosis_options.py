"""The options of CosmoSIS's 2pt_like, or of KCAP's scale_cuts, from an .ini file."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.common.ini import Section, parse_cosmosis_ini
from cosmogain.common.tables.reading import open_text
from cosmogain.probes.shear.measurements import FUNCTIONS, ShearData
from cosmogain.probes.shear.scale_cuts import kept

_CUT = re.compile(r"(angle_range|keep_ang|cut_pair|cut)_(.+?)(_\d+_\d+)?")
_APPLIED = ("data_sets", "use_stats", "cut_cross", "cut_zeros", "covariance_realizations", "sellentin")
# These say where CosmoSIS finds and keeps things, or concern other statistics, or add a constant to ln L.
_WITHOUT_EFFECT = re.compile(
    r"file|data_file|data_and_covariance_fits_filename|\w+_(section|extension)_name|like_name|suffixes"
    r"|likelihood_only|include_norm|verbose|save_plot_to|mock_filename|simulate_with_noise"
    r"|do_pm_\w+|sigma_a|no_det_fac|sigma_crit_inv_section"
)
_MUST_BE_OFF = ("gaussian_covariance", "make_covariance", "simulate")
_DEFAULTS = {"covmat_name": "covmat", "moped": ""}
# Cuts often list statistics that a file of shear alone lacks.
_OTHER_STATISTICS = ("gammat", "gammax", "wtheta", "gt", "wt", "pnee", "pneb", "peee", "peeb", "en", "bn")
_FLAGS = dict.fromkeys(("t", "true", "y", "yes"), True) | dict.fromkeys(("f", "false", "n", "no"), False)


class TwoPointOptions(NamedTuple):
    """What an .ini file says about a likelihood of ξ±."""

    path: Path
    keep: Array
    realizations: int
    """The simulations that the covariance came from, or 0."""
    sellentin: bool
    notes: list[str]
    """What the file has that is not part of a likelihood of ξ±."""

    def covariance_scale(self, points: int) -> float:
        """(N − 1) / (N − p − 2), the inverse of Hartlap's factor, for the p points left after the cuts."""
        if 0 < self.realizations <= points + 2:
            raise InputError(
                f"{self.path}: covariance_realizations = {self.realizations} is too few for {points} points."
            )
        if self.sellentin or not self.realizations:
            return 1.0
        return (self.realizations - 1) / (self.realizations - points - 2)


def read_options(path: Path, data: ShearData) -> TwoPointOptions:
    """Every key of the likelihood's section is applied, or cannot change the posterior, or is refused."""
    functions = {"xip": "xi_plus", "xim": "xi_minus"} | dict(zip(data.names, FUNCTIONS, strict=True))
    name, section, other_sections = _likelihood_section(path, functions, data.names[0] or "xip")

    def flag(key: str) -> bool:
        if (text := section.get(key, "F")).lower() not in _FLAGS:
            raise InputError(f"{path}: {key} = {text!r} must be T or F.")
        return _FLAGS[text.lower()]

    others = {*_OTHER_STATISTICS, *data.others}
    for key, text in section.items():
        is_other_cut = (match := _CUT.fullmatch(key)) and match[2] in others
        is_default = (key in _MUST_BE_OFF and not flag(key)) or _DEFAULTS.get(key) == text.lower()
        if not (_is_applied(key, functions) or is_other_cut or is_default or _WITHOUT_EFFECT.fullmatch(key)):
            raise InputError(
                f"{path}: `{key} = {text}` cannot be applied. Remove it if it does not bear on ξ±. The keys "
                f"that can are angle_range_xip_1_2, cut_xip and their like, and {', '.join(_APPLIED)}."
            )

    ranges = _ranges(path, section, functions, data)
    notes = []
    if (listed := section.get("data_sets", section.get("use_stats", "all")).lower().split()) != ["all"]:
        if strange := [each for each in listed if each not in functions and each not in others]:
            raise InputError(f"{path} lists the statistic {strange[0]}, which {data.path} does not have.")
        for function in set(FUNCTIONS) - set(map(functions.get, listed)):
            ranges = {key: cut for key, cut in ranges.items() if function not in key} | {function: False}
        if unused := [each for each in listed if each not in functions]:
            notes.append(f"Of the statistics in {path.name}, this leaves out {', '.join(unused)}.")
    if rest := [f"[{other}]" for other in other_sections]:
        named = ", ".join(rest[:5]) + (f" or {len(rest) - 5} more" if rest[5:] else "")
        notes.append(f"Of {path.name}, this follows only [{name}], and not {named}.")

    if not re.fullmatch(r"-?[0-9]+", count := section.get("covariance_realizations", "-1")):
        raise InputError(f"{path}: covariance_realizations = {count!r} must be a whole number.")
    if flag("sellentin") and int(count) < 0:
        raise InputError(f"{path}: sellentin needs covariance_realizations.")
    keep = kept(ranges, data, str(path))
    keep &= ~(flag("cut_cross") & (data.bins[:, 0] != data.bins[:, 1]))
    keep &= ~(flag("cut_zeros") & (data.values == 0))
    return TwoPointOptions(path, keep, max(int(count), 0), flag("sellentin"), notes)


def _is_applied(key: str, functions: Mapping[str, str]) -> bool:
    """Whether a key of the CosmoSIS options is one that is followed here."""
    return key in _APPLIED or bool((match := _CUT.fullmatch(key)) and match[2] in functions)


def _likelihood_section(path: Path, functions: Mapping[str, str], xip: str) -> tuple[str, Section, list[str]]:
    """The name and the keys of the one section that concerns ξ±, and the names of the others."""
    with open_text(path) as file:
        # An indented line continues a value only if it is no option itself.
        lines = [line.strip() if re.search(r"[=\[%]", line) else line.rstrip() for line in file]
    if included := [line for line in lines if line.lower().startswith("%include")]:
        raise InputError(f"{path} has `{included[0]}`. Name the file that holds the cuts themselves.")
    sections, shared = parse_cosmosis_ini(lines, str(path))

    def is_likelihood(section: Section) -> bool:
        # The module that loads n(z) has `data_sets` too.
        has_shear = bool({"all", *functions} & set(section.get("data_sets", "").lower().split()))
        return has_shear or any(_is_applied(key, functions) for key in section if key != "data_sets")

    found = [name for name, section in sections.items() if is_likelihood(section)]
    if not found and is_likelihood(shared) and "2pt_like" in sections:
        found = ["2pt_like"]
    if len(found) != 1:
        raise InputError(
            f"{path} must have one section with cuts such as angle_range_{xip}_1_1, but has {len(found)}."
        )
    # [DEFAULT] also holds the file's own variables, and the options of other modules.
    inherited = (key for key in shared if _is_applied(key, functions) or key in (*_MUST_BE_OFF, *_DEFAULTS))
    section = {key: shared[key] for key in inherited} | sections.pop(found[0])
    return found[0], section, [name for name, keys in sections.items() if keys]


def _ranges(path: Path, section: Section, functions: Mapping[str, str], data: ShearData) -> dict[str, Any]:
    """The section's cuts, in the form of the option `cuts`."""
    ranges: dict[str, Any] = {}
    dropped = []
    for key, text in section.items():
        if not ((match := _CUT.fullmatch(key)) and (function := functions.get(match[2]))):
            continue
        if match[1].startswith("cut"):  # CosmoSIS writes a pair as 1,2 and KCAP as 1+2
            if match[3] or not all(re.fullmatch(r"\d+[,+]\d+", pair) for pair in text.split()):
                raise InputError(f"{path}: write {key} as CosmoSIS does, such as `cut_xip = 1,2 1,3`.")
            dropped += [f"{function}_{re.sub('[,+]', '_', pair)}" for pair in text.split()]
        elif data.in_arcminutes:
            ranges[function + (match[3] or "")] = text.replace(",", " ").split()
        else:
            raise InputError(
                f"The file of ξ± is not in arcminutes, so the unit of the angles in {path} is unclear. "
                "Give `cuts` as a mapping, in arcminutes."
            )
    return {key: cut for key, cut in ranges.items() if key not in dropped} | dict.fromkeys(dropped, False)
