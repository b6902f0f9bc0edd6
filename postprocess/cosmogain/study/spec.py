"""The study file."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

from cosmogain.common.errors import InputError, unknown
from cosmogain.common.tables import open_text
from cosmogain.data import load_figures

Block = Mapping[str, Any]
EXTENSIONS = ("omk", "w", "wa")
MOST_POSTERIORS = 2000
_KEYS = (
    "models",
    "priors",
    "probes",
    "replacements",
    "box",
    "overlaps",
    "theory",
    "seed",
    "effective_samples",
)
_BUILT_IN_MODELS = {"lcdm": (), "olcdm": ("omk",), "wcdm": ("w",), "w0wa": ("w", "wa")}
_BUILT_IN_STUDIES = files("cosmogain.yaml_runs") / "studies"


@dataclass(frozen=True)
class Model:
    """A built-in model frees some parameters of flat ΛCDM. A user's is a cobaya `params` block."""

    name: str
    frees: tuple[str, ...]
    """Those of EXTENSIONS that it varies."""
    params: Block


@dataclass(frozen=True)
class Box:
    """A prior that owes nothing to data: cobaya's `params` and `prior` blocks."""

    params: Block
    prior: Block
    extra_args: Block
    """For the theory."""


@dataclass(frozen=True)
class Study:
    name: str
    models: tuple[Model, ...]
    priors: Mapping[str, str | Mapping[str, str]]
    """For each name, a source, or a source for each model."""
    probes: Mapping[str, Block]
    replacements: tuple[tuple[str, str], ...]
    """Pairs of priors: the old, and the one that replaces it."""
    box: Box | None
    overlaps: tuple[frozenset[str], ...]
    theory: Block
    """Empty for the default."""
    seed: int
    effective_samples: int
    as_written: Block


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
    if not isinstance(content, Mapping):
        raise InputError("A study is a mapping with the keys `priors` and `probes`.")
    for key in content:
        if key not in _KEYS:
            raise unknown("key", key, _KEYS)
    models = tuple(_model(*item) for item in _named(content, "models", ["lcdm"]).items())
    priors = {label: _sources(label, source) for label, source in _named(content, "priors", []).items()}
    probes = {label: _probe(label, options) for label, options in _named(content, "probes", []).items()}
    box = _box(content.get("box"))
    replacements = _groups(content, "replacements", [*priors])
    if any(len(group) != 2 for group in replacements):
        raise InputError("Each of `replacements` is two priors, [old, new].")
    if "one" in probes:
        raise InputError("A probe cannot be named 'one', which is a likelihood of cobaya's.")
    if shared := priors.keys() & probes.keys():
        raise InputError(f"{min(shared)!r} names both a prior and a probe.")
    if box and not isinstance(content["box"], str):
        for varied in (p for p in EXTENSIONS if p in box.params and not is_constant(box.params[p])):
            if not any(varied in model.frees for model in models):
                raise InputError(f"`box` varies {varied}, but none of `models` frees it.")
    if not (models and (replacements or (probes and (priors or box)))):
        raise InputError("A study needs `probes`, and `priors` to update or a `box` in which to pair them.")
    if len(models) * len(probes) * (len(priors) + (len(probes) + 1) / 2 * bool(box)) > MOST_POSTERIORS:
        raise InputError(f"This study has more than {MOST_POSTERIORS} posteriors. Split it.")
    return Study(
        name=name,
        models=models,
        priors=priors,
        probes=probes,
        replacements=tuple((old, new) for old, new in replacements),
        box=box,
        overlaps=tuple(map(frozenset, _groups(content, "overlaps", [*probes, *priors]))),
        theory={label: _options(label, options) for label, options in _named(content, "theory", []).items()},
        seed=_whole_number(content, "seed", 0, range(2**32)),
        effective_samples=_whole_number(content, "effective_samples", 3000, range(500, 100_001)),
        as_written=content,
    )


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
    if params is None:
        if name.lower() not in _BUILT_IN_MODELS:
            raise unknown("model", name, _BUILT_IN_MODELS)
        return Model(name.lower(), _BUILT_IN_MODELS[name.lower()], {})
    if not isinstance(params, Mapping):
        raise InputError(f"The model {name!r} must be a cobaya `params` block, but is {params!r}.")
    block = params.get("params", params) or {}
    return Model(name, tuple(p for p in EXTENSIONS if p in block and not is_constant(block[p])), block)


def is_constant(param: Any) -> bool:
    """Whether an entry of a `params` block is a plain number."""
    return isinstance(param.get("value") if isinstance(param, Mapping) else param, int | float)


def _sources(name: str, source: Any) -> str | Mapping[str, str]:
    if source is None or isinstance(source, str):
        return source or name
    if not isinstance(source, Mapping) or not all(isinstance(path, str) for path in source.values()):
        raise InputError(f"The prior {name!r} must be a name or a path, or one for each model.")
    return source


def _probe(name: str, options: Any) -> Block:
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


def _box(box: Any) -> Box | None:
    if box is None:
        return None
    if isinstance(box, str):
        if box not in load_figures("boxes"):
            raise unknown("box", box, load_figures("boxes"))
        return Box(prior={}, **load_figures("boxes")[box])
    if not isinstance(box, Mapping):
        raise InputError(f"`box` must be a name or a cobaya `params` block, but is {box!r}.")
    if "params" not in box:
        return Box(box, {}, {})
    for key in box:
        if key not in ("params", "prior"):
            raise unknown("key of `box`", key, ("params", "prior"))
    return Box(box["params"] or {}, box.get("prior") or {}, {})


def _groups(content: Block, key: str, known: list[str]) -> list[list[str]]:
    groups = content.get(key) or []
    if not isinstance(groups, list) or not all(isinstance(group, list) for group in groups):
        raise InputError(f"`{key}` must be a list of lists of names, such as [[first, second]].")
    for name in (str(name) for group in groups for name in group):
        if name not in known:
            raise unknown(f"name in `{key}`", name, known)
    return [[str(name) for name in group] for group in groups]


def _whole_number(content: Block, key: str, default: int, allowed: range) -> int:
    value = content.get(key, default)
    if not isinstance(value, int | float) or value % 1 or int(value) not in allowed:
        raise InputError(f"`{key}` must be a whole number from {allowed[0]} to {allowed[-1]}, not {value!r}.")
    return int(value)
