"""Reading a study file."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from importlib.resources import files
from pathlib import Path
from typing import Any

from cosmogain.common.errors import InputError, unknown
from cosmogain.common.tables.reading import open_text
from cosmogain.data import load_figures
from cosmogain.parameters import EXTENSIONS, MODELS

MOST_POSTERIORS = 2000
_PART_KEYS = ("models", "priors", "probes", "replacements", "extensions", "box", "pairs")
_KEYS = (
    *_PART_KEYS,
    "parts",
    "description",
    "overlaps",
    "marginalise",
    "shapelets",
    "theory",
    "seed",
    "effective_samples",
)
_BUILT_IN_STUDIES = files("cosmogain.yaml_runs") / "studies"


Block = Mapping[str, Any]


@dataclass(frozen=True)
class Model:
    """A built-in model frees some parameters of flat ΛCDM. A user's is a cobaya `params` block."""

    name: str
    frees: tuple[str, ...]
    """Those of EXTENSIONS that it varies."""
    params: Block


@dataclass(frozen=True)
class BoxPrior:
    """A prior that owes nothing to data: cobaya's `params` and `prior` blocks."""

    params: Block
    prior: Block


@dataclass(frozen=True)
class Source:
    """Where a prior comes from."""

    path: str | Mapping[str, str]
    """A built-in name or a chain, or one for each model."""
    parameters: tuple[str, ...] | None = None
    """The others are marginalised."""
    columns: tuple[tuple[str, str], ...] = ()
    """What a chain's columns hold, as for `chains.load`."""


@dataclass(frozen=True)
class Study:
    name: str
    models: tuple[Model, ...]
    priors: Mapping[str, Source]
    updated: tuple[str, ...]
    """The priors that meet the probes. A part knows the others too."""
    probes: Mapping[str, Block]
    """For each name, a cobaya `likelihood` block."""
    replacements: tuple[tuple[str, str], ...]
    """Pairs of priors: the old, and one from independent data."""
    extensions: tuple[tuple[str, str], ...]
    """Pairs of priors: the old, and one that includes its data."""
    box: BoxPrior | None
    pairs: tuple[frozenset[str], ...] | None
    """Those to test in the box, or None for all."""
    overlaps: tuple[frozenset[str], ...]
    marginalise: tuple[str, ...]
    shapelets: bool
    theory: Block
    """Empty for the default."""
    seed: int
    effective_samples: int
    as_written: Block
    parts: Mapping[str, "Study"] = field(default_factory=dict)
    """If there are any, their rows stand in place of this study's own."""

    @property
    def most_posteriors(self) -> float:
        in_box = (len(self.probes) + 1) / 2 if self.box else 0
        own = len(self.models) * len(self.probes) * (len(self.updated) + in_box)
        return sum(part.most_posteriors for part in self.parts.values()) if self.parts else own


def is_constant(param: Any) -> bool:
    """Whether an entry of a `params` block is a plain number."""
    return isinstance(param.get("value") if isinstance(param, Mapping) else param, int | float)


def is_derived(param: Any) -> bool:
    return param is None or (isinstance(param, Mapping) and not param.keys() & {"prior", "value"})


def built_in_studies() -> list[str]:
    return sorted(file.name.removesuffix(".yaml") for file in _BUILT_IN_STUDIES.iterdir())


def read_study(file_or_name: str) -> Study:
    path = Path(file_or_name).expanduser()
    if not path.is_file():
        if file_or_name not in built_in_studies():
            raise InputError(f"There is no file {path}. {unknown('study', file_or_name, built_in_studies())}")
        path = Path(str(_BUILT_IN_STUDIES / f"{file_or_name}.yaml"))
    try:
        return parse_study(_read_yaml(path), path.stem)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _read_yaml(path: Path) -> Any:
    from cobaya.yaml import InputSyntaxError, yaml_load

    with open_text(path) as file:
        try:
            return yaml_load(file.read(), file_name=str(path))
        except InputSyntaxError as error:
            raise InputError(str(error)) from None


def parse_study(content: Any, name: str = "study") -> Study:
    _require_keys(content, _KEYS, "A study is a mapping with the keys `priors` and `probes`.")
    parts = {}
    for title, part in _named(content, "parts", []).items():
        try:
            parts[title] = _with_rows(_study(_inheriting(part, content), title, content))
        except InputError as error:
            raise InputError(f"In the part {title!r}: {error}") from None
    study = _study(content, name, content)
    study = replace(study, parts=parts) if parts else _with_rows(study)
    if study.most_posteriors > MOST_POSTERIORS:
        raise InputError(f"This study has more than {MOST_POSTERIORS} posteriors. Split it.")
    return study


def _require_keys(content: Any, keys: tuple[str, ...], otherwise: str) -> None:
    if not isinstance(content, Mapping):
        raise InputError(otherwise)
    for key in content:
        if key not in keys:
            raise unknown("key", key, keys)


def _inheriting(part: Any, whole: Block) -> Block:
    """A part has whatever it does not set from the whole study, whose names it can use."""
    _require_keys(part, _PART_KEYS, "It must be a mapping, such as {models: lcdm, probes: [BAO]}.")
    chosen = dict(part)
    for key in part.keys() & {"models", "priors", "probes"}:
        defined = _named(whole, key, [])
        chosen[key] = {name: own or defined.get(name) for name, own in _named(part, key, []).items()}
        for name, options in chosen[key].items():
            if key == "probes" and options is None and name not in defined and "." not in name:
                raise unknown("probe", name, defined)
    return {**whole, **chosen}


def _study(content: Block, name: str, whole: Block) -> Study:
    updated = _named(content, "priors", [])
    priors = {
        label: _sources(label, source) for label, source in (_named(whole, "priors", []) | updated).items()
    }
    probes = {label: _probe(label, options) for label, options in _named(content, "probes", []).items()}
    if "one" in probes:
        raise InputError("A probe cannot be named 'one', which is a likelihood of cobaya's.")
    if shared := priors.keys() & probes.keys():
        raise InputError(f"{min(shared)!r} names both a prior and a probe.")
    if not isinstance(content.get("shapelets", False), bool):
        raise InputError(f"`shapelets` is true or false, not {content['shapelets']!r}.")
    everywhere = [*probes, *priors, *_named(whole, "probes", [])]
    return Study(
        name=name,
        models=tuple(_model(*item) for item in _named(content, "models", ["lcdm"]).items()),
        priors=priors,
        updated=tuple(updated),
        probes=probes,
        replacements=_couples(content, "replacements", [*priors]),
        extensions=_couples(content, "extensions", [*priors]),
        box=_box(content.get("box")),
        pairs=tuple(map(frozenset, _couples(content, "pairs", [*probes, *updated])))
        if "pairs" in content
        else None,
        overlaps=tuple(map(frozenset, _groups(content, "overlaps", everywhere))),
        marginalise=tuple(_named(content, "marginalise", [])),
        shapelets=content.get("shapelets", False),
        theory={label: _options(label, options) for label, options in _named(content, "theory", []).items()},
        seed=_whole_number(content, "seed", 0, range(2**32)),
        effective_samples=_whole_number(content, "effective_samples", 3000, range(500, 100_001)),
        as_written=content,
    )


def _with_rows(study: Study) -> Study:
    """The study, if it asks for something that can be computed."""
    box, between_priors = study.box, study.replacements + study.extensions
    if box and not isinstance(study.as_written["box"], str):
        for varied in (p for p in EXTENSIONS if p in box.params and not is_constant(box.params[p])):
            if not any(varied in model.frees for model in study.models):
                raise InputError(f"`box` varies {varied}, but none of `models` frees it.")
    if study.pairs and not box:
        raise InputError("`pairs` need a `box`, the prior in which to test them.")
    if any(pair <= study.priors.keys() for pair in study.pairs or ()):
        raise InputError("`pairs` has two priors together. Compare those under `replacements`.")
    if not (study.models and (between_priors or (study.probes and (study.updated or box)))):
        raise InputError("A study needs `probes`, and `priors` to update or a `box` in which to pair them.")
    return study


def _named(content: Block, key: str, default: list[str]) -> dict[str, Any]:
    """A name, a mapping, or a list of either, as one mapping."""
    value = default if content.get(key) is None else content[key]
    named: dict[str, Any] = {}
    for item in value if isinstance(value, list) else [value]:
        if not isinstance(item, str | Mapping):
            raise InputError(f"`{key}` must hold names or mappings, but has {item!r}.")
        for label, details in ({item: None} if isinstance(item, str) else item).items():
            if str(label) in named:
                raise InputError(f"`{key}` has {label!r} twice.")
            named[str(label)] = details
    return named


def _model(name: str, params: Any) -> Model:
    """A block under a built-in name adds to that model."""
    built_in = MODELS.get(name.lower())
    if params is None and built_in is None:
        raise unknown("model", name, MODELS)
    if params is not None and not isinstance(params, Mapping):
        raise InputError(f"The model {name!r} must be a cobaya `params` block, but is {params!r}.")
    block = (params.get("params", params) if params else None) or {}
    frees = (p for p in EXTENSIONS if (not is_constant(block[p]) if p in block else p in (built_in or ())))
    return Model(name.lower() if params is None else name, tuple(frees), block)


def _sources(name: str, entry: Any) -> Source:
    path, parameters, columns, keys = entry, None, {}, ("source", "parameters", "columns")
    if isinstance(entry, Mapping) and entry.keys() & keys:
        _require_keys(entry, keys, "")
        columns = _named(entry, "columns", [])
        path, parameters = entry.get("source"), (*_named(entry, "parameters", []),) or None
    paths = path.values() if isinstance(path, Mapping) else [path or name]
    if not all(isinstance(each, str) for each in paths):
        raise InputError(f"The prior {name!r} must be a name or a path, or one for each model.")
    if not all(isinstance(meaning, str) for meaning in columns.values()):
        raise InputError(f"The `columns` of {name!r} must say what each holds, as in {{wgt: weight}}.")
    return Source(path or name, parameters, tuple(columns.items()))


def _probe(name: str, options: Any) -> Block:
    if isinstance(options, list) and options:
        return {f"{name} {number}": _likelihood(name, each) for number, each in enumerate(options, 1)}
    return {name: _likelihood(name, options)}


def _likelihood(name: str, options: Any) -> Block:
    if callable(options) or (
        isinstance(options, str) and ("lambda" in options or "import_module" in options)
    ):
        options = {"external": options}
    # cobaya would turn an exception into zero likelihood, and the study would report what is left.
    return {"stop_at_error": True, **_options(name, options)}


def _options(name: str, options: Any) -> Block:
    if options is not None and not isinstance(options, Mapping):
        raise InputError(
            f"The options of {name!r} must be a mapping, such as {{class: cosmogain.probes.BAO}}."
        )
    return options or {}


def _box(box: Any) -> BoxPrior | None:
    if box is None:
        return None
    if isinstance(box, str):
        if box not in load_figures("boxes"):
            raise unknown("box", box, load_figures("boxes"))
        return BoxPrior(**load_figures("boxes")[box])
    if not isinstance(box, Mapping):
        raise InputError(f"`box` must be a name or a cobaya `params` block, but is {box!r}.")
    if "params" not in box:
        return BoxPrior(box, {})
    for key in box:
        if key not in ("params", "prior"):
            raise unknown("key of `box`", key, ("params", "prior"))
    return BoxPrior(box["params"] or {}, box.get("prior") or {})


def _groups(content: Block, key: str, known: list[str]) -> list[list[str]]:
    groups = content.get(key) or []
    if not isinstance(groups, list) or not all(isinstance(group, list) for group in groups):
        raise InputError(f"`{key}` must be a list of lists of names, such as [[first, second]].")
    for name in (str(name) for group in groups for name in group):
        if name not in known:
            raise unknown(f"name in `{key}`", name, known)
    return [[str(name) for name in group] for group in groups]


def _couples(content: Block, key: str, known: list[str]) -> tuple[tuple[str, str], ...]:
    groups = _groups(content, key, known)
    if any(len(group) != 2 or group[0] == group[1] for group in groups):
        raise InputError(f"Each of `{key}` is two different names, such as [[first, second]].")
    return tuple((first, second) for first, second in groups)


def _whole_number(content: Block, key: str, default: int, allowed: range) -> int:
    value = content.get(key, default)
    if not isinstance(value, int | float) or value % 1 or int(value) not in allowed:
        raise InputError(f"`{key}` must be a whole number from {allowed[0]} to {allowed[-1]}, not {value!r}.")
    return int(value)
