"""CosmoSIS's text output, which carries its settings in comments."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from cosmogain.chains.chain import Chain, Prior
from cosmogain.chains.formats.nested import multinest_evidence
from cosmogain.chains.prepare.rows import (
    Rows,
    common_header,
    deinterleaved,
    from_rows,
    read_files,
    take,
)
from cosmogain.common.errors import InputError
from cosmogain.common.ini import Section, parse_cosmosis_ini
from cosmogain.common.tables.reading import comments, open_text
from cosmogain.stats.samples.roles import from_log_weights

_Reader = Callable[[Sequence[str]], Rows]
_COSMOLOGY = "cosmological_parameters--"
_NESTED = ("multinest", "polychord", "nautilus", "dynesty", "poco", "pocomc")
_MARKOV = ("metropolis", "emcee", "zeus", "kombine")
_OF_THE_PRIOR = ("apriori", "latinhypercube")
# These rewrite their samples at each update, or add better ones, and then record how many count.
_LAST_ROWS_ONLY = ("multinest", "polychord", "pmc")
_NO_SAMPLES = ("grid", "snake", "star", "gridmax", "maxlike", "pmaxlike", "minuit", "fisher")


def header(path: Path) -> list[str]:
    """The column names, if CosmoSIS wrote this file."""
    names = next(iter(comments(path)), "").lower().split()
    return names if names and is_its_name(names[0]) else []


def is_its_name(column: str) -> bool:
    """Whether a column is named section--parameter."""
    return bool(re.fullmatch(r"\w+--[^\s,;]+", column))


def read(root: str, files: Sequence[Path]) -> Chain:
    """The run in these text files."""
    headers = {path: names for path in files if (names := header(path))}
    (first, names), remarks = common_header(headers), {}
    for path in headers:
        with open_text(path) as file:
            remarks[path] = [line.strip() for line in file if line.startswith("#")]
    return from_output(root, names, remarks, lambda renamed: read_files(files, renamed, first))


def from_output(root: str, names: list[str], remarks: Mapping[Path, list[str]], rows: _Reader) -> Chain:
    """The run with these columns, and these comments in each file. `rows` reads it under new names."""
    first, *others = remarks
    # Results follow the rows, and a later one replaces an earlier.
    settings = {m[1]: m[2].strip() for line in remarks[first] if (m := re.match(r"#(\w+)=([^#]*)", line))}
    try:
        for path in others:
            # A nested sampler writes one file, however many processes it has.
            if settings.get("sampler") in _NESTED or _model(remarks[path]) != _model(remarks[first]):
                raise InputError(f"{first} and {path.name} are separate runs of CosmoSIS. Give one of them.")
        return _read(root, names, rows, first, settings, remarks[first])
    except ValueError as error:
        raise InputError(f"{first}: the settings in its comments are damaged: {error}.") from None


def _model(remarks: list[str]) -> object:
    """What the ranks of one run share: the priors, and the pipeline's modules with their options."""
    return _parameters(remarks), _modules(remarks)


def _read(
    root: str, written: list[str], reader: _Reader, first: Path, settings: dict[str, str], remarks: list[str]
) -> Chain:
    """The chain as its sampler means it: its weights, the rows that count, its walkers and its ln Z."""
    sampler = settings.get("sampler", "")
    if sampler in _NO_SAMPLES:
        raise InputError(f"{first} is from CosmoSIS's {sampler} sampler, whose rows sample no distribution.")
    if sampler == "list":
        raise InputError(
            f"{first} is from CosmoSIS's list sampler, which drops weights. Use its input chain."
        )
    full_names = _without_repeats(_told_apart(written) if sampler == "importance" else written)
    names = [name.removeprefix(_COSMOLOGY) for name in full_names]
    rows = reader(names)
    columns = rows.columns
    columns.pop("component", None)
    # The new posterior is then the old one times the new pipeline's, and so has both priors.
    is_sum = settings.get("add_to_likelihood") == "True"
    if is_sum and {"prior", "old_prior"} <= columns.keys():
        columns["prior"] = columns["prior"] + columns["old_prior"]
    if "log_weight" in columns:
        # The importance sampler keeps the weights that it started from in a column of their own.
        log_weights = columns.pop("log_weight") + columns.pop("old_log_weight", 0)
        old_weights = columns.pop("old_weight", columns.get("weight", 1))
        columns["weight"] = from_log_weights(log_weights) * old_weights
    for name in list(columns):
        if name.startswith("old_") or (name.startswith("data_vector--") and name.endswith("_chi2")):
            del columns[name]
    matches = filter(None, (re.fullmatch(r"likelihoods--(.+)_like", name) for name in names))
    terms = {match[1]: columns.pop(match[0]) for match in matches}
    priors, fixed = _parameters(remarks)
    varied = names[: int(settings["n_varied"])] if "n_varied" in settings else list(priors)
    cosmological = frozenset(name for name, full in zip(names, full_names, strict=True) if name != full)
    chain = from_rows(root, "CosmoSIS", rows, cosmological)
    chain = chain.with_priors(
        priors,
        kind="nested" if sampler in _NESTED else "mcmc" if sampler in _MARKOV else "unknown",
        derived=frozenset(columns.keys() - set(varied)) if varied else None,
        cosmological=cosmological,
        fixed=fixed,
        prior_normalised=chain.log_prior is not None,
        likelihoods=() if is_sum else _likelihoods(remarks),
        log_likelihoods={} if is_sum else terms,
        ln_z=float(settings["log_z"]) if "log_z" in settings else None,
        ln_z_err=float(settings["log_z_error"]) if "log_z_error" in settings else None,
        had_failures=settings.get("successes") != settings.get("evaluations"),
    )
    # PolyChord and MultiNest draw again where the pipeline fails.
    chain = replace(chain, ln_z_of_whole_box=chain.had_failures and sampler not in ("polychord", "multinest"))
    if sampler in _OF_THE_PRIOR:
        return _as_prior(chain, sampler)
    if sampler in _LAST_ROWS_ONLY and 0 < (last := int(settings.get("nsample", 0))) < len(chain):
        chain = take(chain, np.arange(len(chain) - last, len(chain)), [last])
    if sampler == "multinest" and settings.get("ins") == "True":
        return _with_plain_evidence(chain, settings)
    if sampler in _MARKOV and (walkers := int(settings.get("walkers", 1))) > 1:
        return deinterleaved(chain, walkers)
    return chain


def _with_plain_evidence(chain: Chain, settings: Mapping[str, str]) -> Chain:
    """Replace MultiNest's importance estimate of ln Z by the one that its weights imply."""
    found = None
    if chain.log_likelihood is not None and int(settings.get("nsample", 0)) == len(chain):
        found = multinest_evidence(chain.weights, chain.log_likelihood, int(settings.get("live_points", 0)))
    note = "Its stated ln Z is not used: it is MultiNest's importance estimate, which can be off by several."
    note += " The one of plain nested sampling is worked out from the weights." if found else ""
    ln_z, error = found or (None, None)
    return chain.noting(note, ln_z=ln_z, ln_z_err=error)


def _without_repeats(names: list[str]) -> list[str]:
    """Mark as old each later column of a name, since `extra_output` may list a parameter again."""
    return [f"old_{index}" if name in names[:index] else name for index, name in enumerate(names)]


def _told_apart(names: list[str]) -> list[str]:
    """Mark as old the columns that the importance sampler repeats from the chain it started with."""
    old = [
        name == "like" or name in (names[index + 1 :] if name == "prior" else names[:index])
        for index, name in enumerate(names)
    ]
    return [f"old_{name}" if is_old else name for name, is_old in zip(names, old, strict=True)]


def _as_prior(chain: Chain, sampler: str) -> Chain:
    """The rows as draws of the prior, whatever likelihood was computed at them."""
    failed = chain.log_posterior is not None and np.isneginf(chain.log_posterior)
    return chain.noting(
        f"The {sampler} sampler's rows are draws of the prior, and are read as that.",
        kind="independent",
        weights=np.where(failed, 0, chain.weights),
        log_posterior=chain.log_prior,
        log_likelihood=np.zeros(len(chain)),
        likelihoods=(),
        log_likelihoods={},
    )


def _ini(remarks: list[str], which: str) -> dict[str, Section]:
    """The sections of one of the ini files that the comments repeat. Any other section is empty."""
    block = re.search(f"START_OF_{which}_INI\n(.*?)## END_OF_{which}_INI", "\n".join(remarks), re.DOTALL)
    lines = re.sub(r"^## ?", "", block[1], flags=re.MULTILINE).splitlines() if block else []
    try:
        sections, default = parse_cosmosis_ini(lines, f"its {which.lower()} file")
    except InputError as error:
        raise ValueError(str(error).rstrip(".")) from None
    return defaultdict(dict, {name: default | own for name, own in sections.items() if name != "top"})


def _modules(remarks: list[str]) -> dict[str, Section]:
    """The pipeline's modules, with their options."""
    ini = _ini(remarks, "PARAMS")
    return {name: ini[name] for name in ini["pipeline"].get("modules", "").split()}


def _parameters(remarks: list[str]) -> tuple[dict[str, Prior], dict[str, float]]:
    """The priors of the varied parameters, and the values of the fixed ones."""
    values, extra = _ini(remarks, "VALUES"), _ini(remarks, "PRIORS")
    priors, fixed = {}, {}
    for section in values:
        for key, text in values[section].items():
            name = f"{section.lower()}--{key}".removeprefix(_COSMOLOGY)
            numbers = [float(word) for word in text.split()] if re.fullmatch(r"[-+\d.eE\s]+", text) else []
            if numbers and numbers[0] == numbers[-1]:
                fixed[name] = numbers[0]
            elif numbers:
                priors[name] = _prior(extra[section].get(key, "").split(), numbers[0], numbers[-1])
    return priors, fixed


def _prior(words: list[str], low: float, high: float) -> Prior:
    """The prior for a line of the priors file, within the limits of the values file."""
    kind = words[0].lower() if words else ""
    if kind.startswith(("gau", "nor")):
        loc, scale = map(float, words[1:3])
        return Prior("norm", low, high, {"loc": loc, "scale": scale})
    if kind.startswith("uni"):
        least, most = map(float, words[1:3])
        return Prior("uniform", max(low, least), min(high, most))
    # Any other kind keeps CosmoSIS's words, which are no name in scipy.
    return Prior(" ".join(words) or "uniform", low, high)


def _likelihoods(remarks: list[str]) -> tuple[str, ...]:
    """The likelihoods that the pipeline names, or else its modules that are filed as likelihoods."""
    filed = [name for name, options in _modules(remarks).items() if "like" in options.get("file", "")]
    return tuple(_ini(remarks, "PARAMS")["pipeline"].get("likelihoods", "").split() or filed)
