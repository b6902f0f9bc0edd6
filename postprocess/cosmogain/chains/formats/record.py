"""A study's chains: getdist's files, and beside them a record of the run that made them."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from cosmogain.chains.chain import Chain
from cosmogain.chains.formats.cobaya import described
from cosmogain.common.errors import InputError

SUFFIX = ".record.json"
STUDY_FORMAT = "cosmogain study"


@dataclass(frozen=True)
class Record:
    """What getdist's format has no place for. It is all plain data, and reading it runs no code."""

    settings: Mapping[str, Any]
    """cobaya's `params`, `prior`, `theory` and `likelihood` blocks, with every default filled in."""
    likelihoods: list[str]
    """The names behind the `chi2__` columns, in their order."""
    surveys: list[str]
    ln_z: tuple[float, float]
    """For the normalised prior, with its error."""
    ln_prior_fraction: tuple[float, float]
    """What the prior's cuts and the theory leave of it, with its error."""
    notes: list[str]

    def as_json(self) -> str:
        """The text of the record's file."""
        return json.dumps(asdict(self), indent=1) + "\n"


def plain_data(value: Any) -> Any:
    """Settings as JSON holds them. A function, a class or any other object becomes None."""
    text = json.dumps(value, skipkeys=True, default=lambda x: x.tolist() if hasattr(x, "ndim") else None)
    return json.loads(text)


def with_record(chain: Chain, record: Record) -> Chain:
    """The rows of a study's chain, with all that a cobaya run would say about them, and its evidence."""
    whole = described(chain, record.settings)
    (ln_z, error), (ln_f, ln_f_error) = record.ln_z, record.ln_prior_fraction
    return replace(
        whole,
        format=STUDY_FORMAT,
        kind="independent",
        bounds=chain.bounds,
        labels=chain.labels,
        prior_normalised=True,
        likelihoods=tuple(record.likelihoods),
        log_likelihoods=dict(zip(record.likelihoods, chain.log_likelihoods.values(), strict=True)),
        surveys=frozenset(record.surveys),
        ln_z=float(ln_z),
        ln_z_err=float(error),
        ln_prior_fraction=(float(ln_f), float(ln_f_error)),
        notes=(*chain.notes, *record.notes),
    )


def read_record(chain: Chain, root: str) -> Chain:
    """The chain with the record that is stored beside it."""
    path = Path(root + SUFFIX)
    if not path.is_file():
        raise InputError(f"{path} is missing. It holds the priors and data of {root}, so copy it too.")
    try:
        return with_record(chain, Record(**json.loads(path.read_text(encoding="utf-8"))))
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged: {error}.") from None
