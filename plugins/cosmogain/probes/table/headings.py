"""What the headings of a table of measurements mean."""

import re
from functools import lru_cache

from cosmogain.probes.observables import recognise

_ERROR = r"(?:1?(?:sigma|σ)|sig|err(?:or)?s?|unc(?:ertaint(?:y|ies))?|sd|std(?:dev)?|±|\+/-)"
_KINDS = {
    "total": r"tot(?:al)?|stat\+syst?",
    "stat": "stat(?:istical)?",
    "sys": r"sys(?:t|tematics?)?\d*",
    "side": "[-+]|low?|lower|minus|down|hi|high|up|upper|plus",
}
OTHER_ERRORS = tuple(_KINDS)  # the roles of errors beside `error`
_ROLES = {
    "z": "z|redshift|zeff|zmean",
    "quantity": "quantity|observable",
    "value": "value|mean|measurement",
    "r_fid": "r(?:d|s|drag)?fid(?:ucial)?",
    "unit": "units?",
    "correlation": "corr(?:elation)?(?:coeff?(?:icient)?)?|rho|ρ|r(?:mh|off|corr)",
    "omegam_fid": "(?:om|omegam|ωm)0?(?:ref(?:erence)?|fid(?:ucial)?)",
}
_DESCRIPTIVE = re.compile(
    r"id|index|idx|i|no|number|row|bin|unnamed:\d+|name|label|year|date|ref(erence)?s?|citation|source|arxiv(id)?"
    r"|doi|survey|sample|tracer|dataset|z(min|max|low?|hi(gh)?|range)|n(gal|tracers?|obj)?|nbar|area|volume|veff"
)
# In brackets, these are part of the name and no unit.
_QUALIFIER = re.compile(rf"(?i)z|eff|ref\.?|fid\.?|fiducial|{'|'.join(_KINDS.values())}".replace("[-+]|", ""))


@lru_cache(maxsize=4096)
def split_unit(text: str) -> tuple[str, str]:
    """`H(z) [km/s/Mpc]` is the name H(z) and its unit."""
    for match in re.finditer(r"\s*[\[(]", text := text.strip()):
        inside = text[match.end() : -1].strip()
        is_qualifier = _QUALIFIER.fullmatch(re.split(r"[\])]", inside)[0])
        if match.start() and text.endswith((")", "]")) and not is_qualifier:
            return text[: match.start()], inside
    return (text[:-1].rstrip(" _"), "%") if text.endswith("%") and len(text) > 1 else (text, "")


def _plain(heading: str) -> str:
    """A heading without its unit, letter case or punctuation."""
    return re.sub(r"\(z\)|[\s_,.^{}$\\()]", "", split_unit(heading)[0].lower())


@lru_cache(maxsize=4096)
def role(heading: str) -> str | None:
    """A key of `_ROLES` or `_KINDS`, or `error`. A heading that names a quantity is that of the `value`."""
    plain = _plain(heading)
    for name, pattern in _ROLES.items():
        if re.fullmatch(pattern, plain):
            return name
    return "value" if quantity(heading) else _error(plain)[0]


def quantity(heading: str) -> str | None:
    """The observable that a heading names, whatever its unit."""
    return recognise(split_unit(heading)[0])


def error_of(heading: str) -> str | None:
    """The quantity in a heading such as `sigma_H`."""
    return _error(_plain(heading))[1]


def is_descriptive(heading: str) -> bool:
    """Whether a column only says which measurement a row is, or where it came from."""
    return bool(_DESCRIPTIVE.fullmatch(_plain(heading)))


def _error(plain: str) -> tuple[str | None, str | None]:
    """The kind of error and its quantity, from names such as `err`, `sigma_H_sys` and `stat_err`."""
    for kind, pattern in {"error": "", **_KINDS}.items():
        if kind in ("stat", "sys") and re.fullmatch(pattern, plain):
            return kind, None
        for form in ("{e}(.*?){k}", "{e}{k}(.*)", "(.*?){e}{k}", "(.*?){k}{e}", "{k}{e}(.*)"):
            match = re.fullmatch(form.format(e=_ERROR, k=f"(?:{pattern})"), plain)
            if match and (match[1] in ("", "value") or recognise(match[1])):
                return kind, recognise(match[1])
    return None, None
