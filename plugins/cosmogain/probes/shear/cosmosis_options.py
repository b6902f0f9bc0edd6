"""The options of CosmoSIS's 2pt_like, or of KCAP's scale_cuts, from an .ini file."""

import configparser
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cosmogain.common.errors import InputError
from cosmogain.common.tables.reading import open_text
from cosmogain.probes.shear.measurements import FUNCTIONS, ShearData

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


@dataclass(frozen=True)
class TwoPointOptions:
    path: Path
    ranges: Mapping[str, Any]
    """As in the option `cuts`."""
    cut_cross: bool
    cut_zeros: bool
    realizations: int
    """The simulations that the covariance came from, or 0."""
    sellentin: bool
    notes: tuple[str, ...]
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
    sections, shared = _sections(path)

    def is_applied(key: str) -> bool:
        return key in _APPLIED or bool((match := _CUT.fullmatch(key)) and match[2] in functions)

    def is_likelihood(section: Mapping[str, str]) -> bool:
        """The module that loads n(z) has `data_sets` too."""
        has_shear = bool({"all", *functions} & set(section.get("data_sets", "").lower().split()))
        return has_shear or any(is_applied(key) for key in section if key != "data_sets")

    found = [name for name, section in sections.items() if is_likelihood(section)]
    if not found and is_likelihood(shared):
        found = [name for name in sections if name == "2pt_like"]
    if len(found) != 1:
        raise InputError(
            f"{path} must have one section with cuts such as angle_range_{data.names[0] or 'xip'}_1_1, "
            f"but has {len(found)}."
        )
    # [DEFAULT] also holds the file's own variables, and the options of other modules.
    inherited = (key for key in shared if is_applied(key) or key in (*_MUST_BE_OFF, *_DEFAULTS))
    section = {key: shared[key] for key in inherited} | sections[found[0]]

    def flag(key: str) -> bool:
        if (text := section.get(key, "F")).lower() not in _FLAGS:
            raise InputError(f"{path}: {key} = {text!r} must be T or F.")
        return _FLAGS[text.lower()]

    others = {*_OTHER_STATISTICS, *data.others}
    for key, text in section.items():
        is_other_cut = (match := _CUT.fullmatch(key)) and match[2] in others
        is_default = (key in _MUST_BE_OFF and not flag(key)) or _DEFAULTS.get(key) == text.lower()
        if not (is_applied(key) or is_other_cut or is_default or _WITHOUT_EFFECT.fullmatch(key)):
            raise InputError(
                f"{path}: `{key} = {text}` cannot be applied. Remove it if it does not bear on ξ±. The keys "
                f"that can are angle_range_xip_1_2, cut_xip and their like, and {', '.join(_APPLIED)}."
            )

    ranges = _ranges(path, section, functions, in_arcminutes=data.in_arcminutes)
    notes = []
    if (listed := section.get("data_sets", section.get("use_stats", "all")).lower().split()) != ["all"]:
        if strange := [name for name in listed if name not in functions and name not in others]:
            raise InputError(f"{path} lists the statistic {strange[0]}, which {data.path} does not have.")
        for function in set(FUNCTIONS) - {functions.get(name) for name in listed}:
            ranges = {key: cut for key, cut in ranges.items() if function not in key} | {function: False}
        if unused := [name for name in listed if name not in functions]:
            notes.append(f"Of the statistics in {path.name}, this leaves out {', '.join(unused)}.")
    if rest := [f"[{name}]" for name, keys in sections.items() if keys and name != found[0]]:
        named = ", ".join(rest[:5]) + (f" or {len(rest) - 5} more" if rest[5:] else "")
        notes.append(f"Of {path.name}, this follows only [{found[0]}], and not {named}.")

    if not re.fullmatch(r"-?[0-9]+", count := section.get("covariance_realizations", "-1")):
        raise InputError(f"{path}: covariance_realizations = {count!r} must be a whole number.")
    if flag("sellentin") and int(count) < 0:
        raise InputError(f"{path}: sellentin needs covariance_realizations.")
    return TwoPointOptions(
        path, ranges, flag("cut_cross"), flag("cut_zeros"), max(int(count), 0), flag("sellentin"), (*notes,)
    )


def _ranges(
    path: Path, section: Mapping[str, str], functions: Mapping[str, str], *, in_arcminutes: bool
) -> dict[str, Any]:
    ranges: dict[str, Any] = {}
    dropped = []
    for key, text in section.items():
        if not ((match := _CUT.fullmatch(key)) and (function := functions.get(match[2]))):
            continue
        if match[1].startswith("cut"):  # CosmoSIS writes a pair as 1,2 and KCAP as 1+2
            if match[3] or not all(re.fullmatch(r"\d+[,+]\d+", pair) for pair in text.split()):
                raise InputError(f"{path}: write {key} as CosmoSIS does, such as `cut_xip = 1,2 1,3`.")
            dropped += [f"{function}_{re.sub('[,+]', '_', pair)}" for pair in text.split()]
        elif in_arcminutes:
            ranges[function + (match[3] or "")] = text.replace(",", " ").split()
        else:
            raise InputError(
                f"The file of ξ± is not in arcminutes, so the unit of the angles in {path} is unclear. "
                "Give `cuts` as a mapping, in arcminutes."
            )
    return {key: cut for key, cut in ranges.items() if key not in dropped} | dict.fromkeys(dropped, False)


def _sections(path: Path) -> tuple[dict[str, dict[str, str]], dict[str, str]]:
    """Each section's own keys, and those of [DEFAULT]."""
    with open_text(path) as file:
        # An indented line continues a value only if it is no option itself.
        lines = [line.strip() if re.search(r"[=\[%]", line) else line.rstrip() for line in file]
    if included := [line for line in lines if line.lower().startswith("%include")]:
        raise InputError(f"{path} has `{included[0]}`. Name the file that holds the cuts themselves.")
    # A file that is written to be included has no heading. As in CosmoSIS, a later line replaces an earlier.
    parser = configparser.ConfigParser(
        inline_comment_prefixes=(";", "#"), interpolation=None, strict=False, default_section=""
    )
    try:
        parser.read_file(["[top]", *lines], str(path))
    except configparser.ParsingError as error:
        number, line = error.errors[0]
        raise InputError(f"{path}, line {number - 1}: expected `key = value`, found {line[:40]}.") from None
    sections = {
        name: {key: text.strip("\"'") for key, text in parser[name].items()} for name in parser.sections()
    }
    shared = sections.pop("DEFAULT", {})
    return sections, shared
