"""What a study asks for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

Block = Mapping[str, Any]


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
    box: Box | None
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
