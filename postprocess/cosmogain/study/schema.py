"""The study file: its keys, their spellings and their checks. docs/study.schema.json is made from it."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from types import GenericAlias
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SkipValidation,
    StrictBool,
    ValidationError,
)
from pydantic.json_schema import SkipJsonSchema

from cosmogain.common.errors import InputError, unknown
from cosmogain.common.tables.reading import open_text
from cosmogain.data import load_figures
from cosmogain.models.build import Block, is_constant
from cosmogain.parameters import EXTENSIONS, MODELS
from cosmogain.posteriors.stored import is_built_in
from cosmogain.stats.tension.odd_ones_out import MOST_DATA_SETS
from cosmogain.study.combinations import combination_name, named_couples, require_combinable

MOST_POSTERIORS = 2000
DEFAULT_BOX = "cosmomc"
_DARK_ENERGY = "w_of_a", "density_of_a"
_BUILT_IN_STUDIES = files("cosmogain.yaml_runs") / "studies"
_Block = Annotated[Block, BeforeValidator(lambda block: block or {}, Block | None)]


def _named(value: Any, key: str) -> dict[str, Any]:
    """A name, a mapping, or a list of either, as one mapping."""
    named: dict[str, Any] = {}
    for item in value if isinstance(value, list) else [] if value is None else [value]:
        if key == "priors" and isinstance(item, list):
            item = {combination_name(item, key): item}
        if not isinstance(item, str | Mapping):
            raise InputError(f"`{key}` must hold names or mappings, but has {item!r}.")
        for label, details in ({item: None} if isinstance(item, str) else item).items():
            if str(label) in named:
                raise InputError(f"`{key}` has {label!r} twice.")
            named[str(label)] = details
    return named


def _entries(
    written: Any, convert: Callable[[dict[str, Any]], Any] = dict, bare: Any = str
) -> BeforeValidator:
    """Accept every spelling of `_named`, for entries of the type `written`, and `convert` the mapping."""
    item: Any = bare | dict[str, written | None]
    return BeforeValidator(
        lambda value, info: convert(_named(value, info.field_name)), item | GenericAlias(list, item) | None
    )


def _each(convert: Callable[[str, Any], Any]) -> Callable[[dict[str, Any]], Any]:
    return lambda named: {name: convert(name, entry) for name, entry in named.items()}


def _key(default: Any, must_be: str, **limits: Any) -> Any:
    """A key of the file. Editors show `must_be` as its description, and we in the error."""
    return Field(default, description=must_be, validate_default=default is not None, **limits)


def _require_keys(content: Any, keys: Collection[str], kind: str = "key") -> Any:
    """The content, if all its keys are known. Else the error suggests the nearest one."""
    for key in content:
        if key not in keys:
            raise unknown(kind, key, keys)
    return content


class _Keys(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True)


@dataclass(frozen=True)
class Model:
    """A built-in model `frees` some parameters of flat ΛCDM. A user's is a cobaya `params` block."""

    name: str
    frees: tuple[str, ...]
    params: Block
    theory: Block = field(default_factory=dict)
    """Its own `theory` block, whose options add to the study's."""
    prior: Block = field(default_factory=dict)
    """Its own cuts, as cobaya's `prior` block."""


class Source(_Keys):
    """A built-in posterior or a chain, or one for each model; the parameters to keep; what columns hold."""

    source: str | dict[str, str] = ""
    parameters: Annotated[tuple[str, ...], _entries(Any, list)] = ()
    columns: Annotated[dict[str, str], _entries(str)] = {}


class BoxPrior(_Keys):
    """A prior that owes nothing to data: cobaya's `params` and `prior` blocks."""

    params: _Block
    prior: _Block = {}


def _models(named: dict[str, Any]) -> list[Model]:
    """Each model with the parameters that it frees. A block under a built-in name adds to that model."""
    models = []
    for name, params in named.items():
        if params is None and name.lower() not in MODELS:
            raise unknown("model", name, MODELS)
        block, theory, prior = _model_blocks(name, {} if params is None else params)
        built_in = MODELS.get(name.lower(), ())
        known = dict.fromkeys((*EXTENSIONS, *built_in))
        frees = (p for p in known if (not is_constant(block[p]) if p in block else p in built_in))
        models.append(Model(name.lower() if params is None else name, tuple(frees), block, theory, prior))
    return models


def _model_blocks(name: str, entry: Any) -> tuple[Block, Block, Block]:
    """A model's `params`, `theory` and `prior` blocks. A dark energy of its own is an option of `Fast`."""
    rest = dict(entry) if isinstance(entry, Mapping) else {"params": entry or True}
    theory = _each(_options)(_named(rest.pop("theory", None), "theory"))
    prior = _named(rest.pop("prior", None), "prior")
    if own := {key: rest.pop(key) for key in _DARK_ENERGY if key in rest}:
        theory["cosmogain.theory.Fast"] = {**theory.get("cosmogain.theory.Fast", {}), **own}
    if "params" in rest:
        _require_keys(rest, ("params", "theory", "prior", *_DARK_ENERGY), f"key of the model {name}")
    if not isinstance(block := rest.get("params", rest) or {}, Mapping):
        raise InputError(f"The model {name!r} must be a cobaya `params` block, but is {entry!r}.")
    return block, theory, prior


def _source(name: str, entry: Any) -> Block:
    """A prior's entry in its longest spelling."""
    if isinstance(entry, Mapping) and entry.keys() & Source.model_fields:
        return {**_require_keys(entry, Source.model_fields), "source": entry.get("source") or name}
    return {"source": entry or name}


def likelihood_block(name: str, options: Any) -> Block:
    """A probe's `likelihood` block. A list of likelihoods is one probe."""
    if isinstance(options, list) and options:
        return {f"{name} {number}": _likelihood(name, each) for number, each in enumerate(options, 1)}
    return {name: _likelihood(name, options)}


def _likelihood(name: str, options: Any) -> Block:
    is_code = isinstance(options, str) and ("lambda" in options or "import_module" in options)
    given = {"external": options} if is_code or callable(options) else _options(name, options)
    # cobaya would turn an exception into zero likelihood, and the study would report what is left.
    return {"stop_at_error": True, **given}


def _options(name: str, options: Any) -> Block:
    if options is not None and not isinstance(options, Mapping):
        raise InputError(
            f"The options of {name!r} must be a mapping, such as {{class: cosmogain.probes.BAO}}."
        )
    return options or {}


def _box(box: Any) -> Any:
    """A box in its longest spelling."""
    if isinstance(box, str):
        return load_figures("boxes")[_require_keys([box], load_figures("boxes"), "box")[0]]
    if not isinstance(box, Mapping):
        return box
    return _require_keys(box, BoxPrior.model_fields, "key of `box`") if "params" in box else {"params": box}


def _combinations(groups: Any) -> Any:
    """Lists of names, in which a name alone is a list of one."""
    if not isinstance(groups, list):
        return groups or []
    return [[group] if isinstance(group, str | int) else group for group in groups]


_GROUPS = BeforeValidator(lambda groups: groups or [], list[list[str | list[str]]] | None)
_Pair = Annotated[frozenset[str], Field(max_length=2)]
_Couples = Annotated[tuple[tuple[str, str], ...], _GROUPS]
_Names = Annotated[tuple[str, ...], _entries(Any, list)]
_Combinations = Annotated[
    tuple[Annotated[tuple[str, ...], Field(min_length=1)], ...],
    BeforeValidator(_combinations, list[str | list[str]] | None),
]
_PRIORS = _entries(str | list[str] | dict[str, str] | Source, _each(_source), str | list[str])
_Probes = Annotated[
    dict[str, Block], _entries(str | Block | list[Block | str | None], _each(likelihood_block))
]
_TWO = "a list of lists of two different names, such as [[first, second]]"


class Part(_Keys):
    """The keys that choose rows. A part has those that it does not set from the whole study."""

    models: Annotated[tuple[Model, ...], _entries(Block, _models)] = _key(
        "lcdm", "built-in models, or `params` blocks"
    )
    priors: Annotated[dict[str, Source], _PRIORS] = _key(
        [],
        "names, paths or lists of names, or one for each model, with any `columns` as in {wgt: weight}",
    )
    probes: _Probes = _key([], "a cobaya `likelihood` block")
    replacements: _Couples = _key([], f"{_TWO}: an old prior, and one from independent data")
    extensions: _Couples = _key([], f"{_TWO}: an old prior, and one that includes its data")
    box: Annotated[BoxPrior | None, BeforeValidator(_box, str | Block | BoxPrior | None)] = _key(
        None, "a name or a cobaya `params` block"
    )
    pairs: Annotated[tuple[_Pair, ...] | None, _GROUPS] = _key(
        None, f"{_TWO}: the data sets to test in the box, by default all"
    )
    fits: _Combinations = _key(
        [], "a list of lists of names, such as [[CMB, BAO]]: data to fit in each model"
    )
    consistency: _Names = _key([], "two or more names: the data sets to test all together, and each left out")


class Study(Part):
    """A study of cosmogain: models × priors × probes."""

    parts: Annotated[dict[str, Any], _entries(Part)] = _key([], "parts by their titles, in place of own rows")
    description: Any = _key(None, "a paragraph for the report")
    overlaps: Annotated[tuple[frozenset[str], ...], _GROUPS] = _key(
        [], "a list of lists of names that share measurements, such as [[first, second]]"
    )
    marginalise: Annotated[tuple[str, ...], _entries(Any, list)] = _key([], "parameters that no gain counts")
    contours: _Names = _key(
        [], "the parameters in the figures of `fits`, by default those that a model frees"
    )
    shapelets: StrictBool = _key(False, "true or false")
    theory: Annotated[Block, _entries(Block, _each(_options))] = _key([], "a cobaya `theory` block")
    seed: int = _key(0, f"a whole number from 0 to {2**32 - 1}", ge=0, lt=2**32)
    effective_samples: int = _key(3000, "a whole number from 500 to 100000", ge=500, le=100_000)

    # These are no keys of the file.
    name: SkipJsonSchema[str] = ""
    updated: SkipJsonSchema[tuple[str, ...]] = ()
    """The priors that meet the probes. A part knows the others too."""
    combinations: SkipJsonSchema[dict[str, tuple[str, ...]]] = {}
    """The members of each combination of data sets that stands where a prior can."""
    known_probes: SkipJsonSchema[_Probes] = {}
    """`probes`, and for a part those of the whole study too, which its combinations can name."""
    as_written: SkipJsonSchema[SkipValidation[Block]] = {}

    def members(self, *names: str) -> tuple[str, ...]:
        """The probes and stored priors behind these names of probes, priors or combinations."""
        return tuple(member for name in names for member in self.combinations.get(name, (name,)))

    def stored_in(self, names: Collection[str]) -> str | None:
        """The one of these data sets that is a stored prior, if any."""
        return next((name for name in names if name in self.priors), None)

    @property
    def most_posteriors(self) -> float:
        """An upper limit on the posteriors that its rows need."""
        in_box = (len(self.probes) + 1) / 2 if self.box else 0
        paired = len(self.probes) * (len(self.updated) + (in_box if self.pairs is None else 0))
        chosen = 3 * len(self.pairs or ()) + len(self.fits) + 2 * len(self.consistency)
        own = len(self.models) * (paired + chosen + bool(self.consistency))
        return sum(part.most_posteriors for part in self.parts.values()) if self.parts else own


_KEYS = [key for key, info in Study.model_fields.items() if info.description]


def built_in_studies() -> list[str]:
    """The names of the studies that we ship."""
    return sorted(file.name.removesuffix(".yaml") for file in _BUILT_IN_STUDIES.iterdir())


def read_study(file_or_name: str) -> Study:
    """The study in a file, or a built-in one. An InputError names the file."""
    from cobaya.yaml import InputSyntaxError, yaml_load

    path = Path(file_or_name).expanduser()
    if not path.is_file():
        if file_or_name not in built_in_studies():
            raise InputError(f"There is no file {path}. {unknown('study', file_or_name, built_in_studies())}")
        path = Path(str(_BUILT_IN_STUDIES / f"{file_or_name}.yaml"))
    try:
        with open_text(path) as file:
            content = yaml_load(file.read(), file_name=str(path))
        return parse_study(content, path.stem)
    except (InputError, InputSyntaxError) as error:
        raise InputError(f"{path}: {error}") from None


def parse_study(content: Any, name: str = "study") -> Study:
    """The study that a mapping describes, or an InputError that names the key at fault."""
    if not isinstance(content, Mapping):
        raise InputError("A study is a mapping with the keys `priors` and `probes`.")
    _require_keys(content, _KEYS)
    parts = {}
    for title, part in _named(content.get("parts"), "parts").items():
        try:
            parts[title] = _with_rows(_study(_inheriting(part, content), title, content, {}))
        except InputError as error:
            raise InputError(f"In the part {title!r}: {error}") from None
    study = _study(content, name, content, parts)
    if study.most_posteriors > MOST_POSTERIORS:
        raise InputError(f"This study has more than {MOST_POSTERIORS} posteriors. Split it.")
    return study if parts else _with_rows(study)


def _inheriting(part: Any, whole: Block) -> Block:
    """A part with whatever it does not set from the whole study, whose names it can use."""
    if not isinstance(part, Mapping):
        raise InputError("It must be a mapping, such as {models: lcdm, probes: [BAO]}.")
    chosen = dict(_require_keys(part, Part.model_fields))
    for key in part.keys() & {"models", "priors", "probes"}:
        defined = _named(whole.get(key), key)
        chosen[key] = {name: own or defined.get(name) for name, own in _named(part[key], key).items()}
        for name, options in chosen[key].items():
            if key == "probes" and options is None and name not in defined and "." not in name:
                raise unknown("probe", name, defined)
    return {**whole, **chosen}


def _study(content: Block, name: str, whole: Block, parts: Block) -> Study:
    """The validated keys of a study or of a part, whose names must be those of its priors and probes."""
    updated = _named(content.get("priors"), "priors")
    own = {"name": name, "updated": [*updated], "as_written": content, "parts": parts}
    priors, (couples, combined) = _named(whole.get("priors"), "priors") | updated, named_couples(content)
    combined |= {label: entry for label, entry in priors.items() if isinstance(entry, list)}
    own["priors"] = {label: entry for label, entry in priors.items() if label not in combined}
    own["combinations"] = {n: each for n, each in combined.items() if combination_name(each, "priors")}
    own["known_probes"] = _named(whole.get("probes"), "probes") | _named(content.get("probes"), "probes")
    given = {key: value for key, value in content.items() if key != "models" or value is not None} | couples
    if (given.get("fits") or given.get("consistency") or combined) and given.get("box") is None:
        given = {"pairs": [], **given, "box": DEFAULT_BOX}
    try:
        study = Study.model_validate(given | own)
    except ValidationError as error:
        key, *within = (first := error.errors()[0])["loc"]
        subject = f"{within[0]!r} has" if key == "priors" else "it has"
        must_be = Study.model_fields[str(key)].description
        raise InputError(f"`{key}` must be {must_be}, but {subject} {first['input']!r}.") from None
    study = _with_combinations(study)
    if "one" in study.probes:
        raise InputError("A probe cannot be named 'one', which is a likelihood of cobaya's.")
    if shared := study.priors.keys() & study.probes.keys():
        raise InputError(f"{min(shared)!r} names both a prior and a probe. A prior of probes is [[A, B]].")
    for key, known in {
        "replacements": [*study.priors, *study.combinations],
        "extensions": [*study.priors, *study.combinations],
        "pairs": [*study.probes, *updated, *study.combinations],
        "overlaps": [*study.probes, *study.priors, *_named(whole.get("probes"), "probes")],
    }.items():
        for group in getattr(study, key) or ():
            if len({*_require_keys(group, known, f"name in `{key}`")}) < 2 and key != "overlaps":
                raise InputError(f"Each of `{key}` is two different names, such as [[first, second]].")
    return study


def _with_combinations(study: Study) -> Study:
    """The study, if each combination names its data sets. A built-in prior needs no other entry."""
    priors, probes = dict(study.priors), study.known_probes
    chosen = {
        "fits": study.fits,
        "consistency": (study.consistency,),
        "priors": (*study.combinations.values(),),
    }
    for key, groups in chosen.items():
        for group in groups:
            new = (name for name in group if name not in (*priors, *probes) and is_built_in(name))
            priors |= {name: Source(source=name) for name in new}
            require_combinable(group, probes, priors, key)
    for name in (name for name, group in study.combinations.items() if group != (name,) and name in probes):
        raise InputError(f"{name!r} names both a combination and a probe.")
    if len({*map(frozenset, study.fits)}) < len(study.fits):
        raise InputError("`fits` has the same combination twice.")
    if len(study.consistency) == 1 or len(study.consistency) > MOST_DATA_SETS:
        raise InputError(f"`consistency` needs two or more data sets, and takes up to {MOST_DATA_SETS}.")
    return study.model_copy(update={"priors": priors})


def _with_rows(study: Study) -> Study:
    """The study, if it asks for something that can be computed."""
    box, between_priors = study.box, study.replacements + study.extensions
    if box and isinstance(study.as_written.get("box"), Mapping):
        for varied in (p for p in EXTENSIONS if p in box.params and not is_constant(box.params[p])):
            if not any(varied in model.frees for model in study.models):
                raise InputError(f"`box` varies {varied}, but none of `models` frees it.")
    if study.pairs and not box:
        raise InputError("`pairs` need a `box`, the prior in which to test them.")
    if any(all(study.stored_in(study.members(name)) for name in pair) for pair in study.pairs or ()):
        raise InputError("`pairs` has two priors together. Compare those under `replacements`.")
    chosen = between_priors or study.fits or study.consistency
    if not (study.models and (chosen or (study.probes and (study.updated or box)))):
        raise InputError("A study needs `probes`, and `priors` to update or a `box` in which to pair them.")
    return study
