"""A forecast's PRIOR and PROBE, in any of their spellings, as a study."""

import glob
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from cosmogain.common.errors import InputError, unknown
from cosmogain.common.tables.reading import open_text
from cosmogain.data import load_figures
from cosmogain.models.build import Block
from cosmogain.parameters import MODELS
from cosmogain.posteriors.stored import is_built_in
from cosmogain.probes.tools.catalogue import full_name, short_names
from cosmogain.study.schema import DEFAULT_BOX, Study, parse_study

PROBE = "the probe"
Name = str | PathLike[str]
_NOT_CLASSES = (".txt", ".csv", ".tsv", ".dat", ".xlsx", ".yaml", ".yml")
_YAML = (".yaml", ".yml")
_KEPT_KEYS = ("models", "box", "theory", "overlaps", "effective_samples")


@dataclass(frozen=True)
class Inputs:
    """A study of one model, with the probe `PROBE`, and the names of the data sets that are known."""

    study: Study
    known: tuple[str, ...]


def likelihood_of(probe: Name | type | Block) -> Block:
    """The entry of a `likelihood` block for a table, a survey's YAML file or mapping, a class or its name."""
    if isinstance(probe, type):
        return {"external": probe}
    if isinstance(probe, Mapping):
        if "external" in probe:
            return probe
        kind = str(probe.get("class", "ShearSurvey"))
        return {**probe, "class": full_name(kind) or kind}
    name = fspath(probe)
    if (path := Path(name).expanduser()).is_file():
        if path.suffix.lower() in _YAML:
            return likelihood_of(_mapping_in(path))
        return {"class": "cosmogain.probes.Table", "table": name, "forecast": True, "mock": False}
    if found := _built_in_probe(name):
        return found
    if "." not in name:
        raise InputError(f"There is no file {name}. {unknown('probe', name, _probe_names())}")
    if not all(map(str.isidentifier, name.split("."))) or path.suffix.lower() in _NOT_CLASSES:
        raise InputError(f"There is no file {name}.")
    return {"class": name}


def inputs_of(
    prior: Name | Sequence[Name], likelihood: Block, stored: Block, model: str | None, settings: Block
) -> Inputs:
    """The study that adds a likelihood to a prior.

    `stored` has the `parameters` and `columns` of a chain or built-in posterior, and `settings` further keys.
    """
    content = _study_file(prior) or _named(prior)
    content["probes"] = dict(content.get("probes") or {})
    # With a probe and a box, any file is a study that asks for something.
    own = {"box": content.get("box") or DEFAULT_BOX, "probes": content["probes"] | {PROBE: likelihood}}
    whole = parse_study({**content, **own, "pairs": None})
    if len(whole.updated) > 1:
        raise InputError(f"A forecast has one prior, but {prior} lists {len(whole.updated)} under `priors`.")
    is_combination = bool(whole.updated) and whole.updated[0] in whole.combinations
    known = whole.members(*whole.updated, *(() if is_combination else content["probes"]))
    if not known:
        raise InputError(f"{prior} names no data under `priors` or `probes`.")
    priors = {}
    if source := whole.stored_in(known):
        entry = whole.priors[source]
        written = {"source": entry.source, "parameters": [*entry.parameters], "columns": entry.columns}
        priors[source] = written | {key: value for key, value in stored.items() if value}
    elif any(stored.values()):
        raise InputError(
            "`parameters` and `columns` are for a chain or a built-in posterior, and there is none."
        )
    kept = {key: content[key] for key in _KEPT_KEYS if key in content}
    models = {each.name: each for each in whole.models}
    if model is not None and model not in models:
        if model.lower() not in MODELS:
            raise unknown("model", model, {**models, **MODELS})
        kept["models"] = model
    given = {key: value for key, value in settings.items() if value is not None}
    study = parse_study({**kept, **own, "priors": priors, **given})
    chosen = next((each for each in study.models if each.name == model), study.models[0])
    return Inputs(study.model_copy(update={"models": (chosen,)}), known)


def _named(prior: Name | Sequence[Name]) -> dict[str, Any]:
    """The keys `priors` and `probes` for names in a list, or joined by + unless that names a chain."""
    if isinstance(prior, str | PathLike):
        text = fspath(prior)
        names = [text] if _is_on_disk(text, "[._]*txt") else [name.strip() for name in text.split("+")]
    else:
        names = [fspath(name) for name in prior]
    if not (names and all(names)) or len({*names}) < len(names):
        raise InputError(
            f"A prior is one or more different names, such as planck2018+desi_dr2, not {prior!r}."
        )
    priors, probes = [], {}
    for name in names:
        if not is_built_in(name) and (found := _built_in_probe(name)) and not _is_on_disk(name, ".1.txt"):
            probes[name] = found
        elif name.isidentifier() and not (is_built_in(name) or _is_on_disk(name)):
            choices = [*load_figures("posteriors"), *_probe_names()]
            raise InputError(f"{unknown('prior', name, choices)} Or give the path of a chain.")
        else:
            priors.append(name)
    if len(priors) > 1:
        raise InputError(
            f"The prior joins {' and '.join(priors)}, but only one can be a chain or a posterior."
        )
    return {"priors": priors, "probes": probes}


def _is_on_disk(name: str, ending: str = "*") -> bool:
    """Whether this is a file or a folder, or with such an `ending` the name of one."""
    path = Path(name).expanduser()
    return path.exists() or any(path.parent.glob(glob.escape(path.name) + ending))


def _study_file(prior: Name | Sequence[Name]) -> dict[str, Any] | None:
    """The keys of a study's file, if that is what this is. A cobaya run's own YAML files name its chain."""
    if not isinstance(prior, str | PathLike):
        return None
    path = Path(prior).expanduser()
    if path.suffix.lower() not in _YAML or not path.is_file() or {".updated", ".input"} & {*path.suffixes}:
        return None
    content = _mapping_in(path)
    if not content.keys() & {"priors", "probes"}:
        return None
    if "parts" in content:
        raise InputError(f"{path} has `parts`, so it is no single prior.")
    if not isinstance(content.get("probes") or {}, Mapping):
        raise InputError(f"{path}: `probes` must be a mapping of names to likelihoods.")
    return content


def _mapping_in(path: Path) -> dict[str, Any]:
    """The content of a user's YAML file."""
    from cobaya.yaml import InputSyntaxError, yaml_load

    try:
        with open_text(path) as file:
            content = yaml_load(file.read(), file_name=str(path))
    except InputSyntaxError as error:
        raise InputError(f"{path}: {error}") from None
    if not isinstance(content, Mapping):
        raise InputError(f"{path} must hold lines such as `area: 5000`.")
    return dict(content)


def _built_in_probe(name: str) -> Block | None:
    """One of our probes or sets of BAO, by its name in any letter case."""
    if name.lower() in load_figures("bao")["sets"]:
        return {"class": "cosmogain.probes.BAO", "dataset": name.lower()}
    return {"class": found} if (found := full_name(name)) else None


def _probe_names() -> list[str]:
    return [*short_names(), *load_figures("bao")["sets"]]
