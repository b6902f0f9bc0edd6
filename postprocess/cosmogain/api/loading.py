"""A `Chain` from whatever a user has: a path, the name of a built-in posterior, or an object."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from cosmogain.chains import loading
from cosmogain.chains.chain import Chain
from cosmogain.chains.formats import locate
from cosmogain.chains.prepare.choices import Choices
from cosmogain.common.errors import InputError, unknown
from cosmogain.data import load_figures


def load(
    source: Any,
    *,
    burn_in: float | None = None,
    names: Sequence[str] | None = None,
    weights: ArrayLike | None = None,
    columns: Mapping[str, str] | None = None,
) -> Chain:
    """Read a chain, or draw from a built-in posterior. It runs none of a chain's code, and writes nothing.

    Args:
        source: A root, file or folder; a built-in posterior such as "planck2018", or with its model
            "wmap9:wcdm"; an object of getdist, anesthetic, cobaya or pandas; a mapping of columns; or an
            array, (rows, parameters) or (steps, walkers, parameters).
        burn_in: A fraction of each Markov chain, or from 1 on a number of rows. By default it is detected.
        names: The columns of an array, or of a file with no header.
        weights: Those of an array's rows.
        columns: What a column holds: a role such as "weight" or "chi2", a parameter's name, a multiple such
            as "1000*mnu", "parameter" or "ignore".

    Returns:
        The rows after burn-in and at temperature 1, under the names and in the units of cobaya's `camb`.
    """
    found = _built_in(source)
    return loading.load(found or source, burn_in=burn_in, names=names, weights=weights, columns=columns)


def load_all(
    sources: Sequence[Any],
    choices: Sequence[Choices] | None = None,
    burn_ins: Sequence[float | None] | None = None,
) -> list[Chain]:
    """The chains of a command. One that cobaya's `post` made finds its parent among those before it."""
    choices = choices or [Choices() for _ in sources]
    chains: list[Chain] = []
    for source, chosen, cut in zip(sources, choices, burn_ins or [None] * len(sources), strict=True):
        chains.append(_built_in(source) or loading.load_with(source, chosen, cut, earlier=chains))
    loading.require_used(choices, chains)
    return chains


def _built_in(source: Any) -> Chain | None:
    """The posterior that `NAME` or `NAME:MODEL` stands for. A user's own chain of that name comes first."""
    if not isinstance(source, str):
        return None
    name, _, model = source.partition(":")
    if not name.isidentifier() or locate.exists(source):
        return None
    if name not in (known := load_figures("posteriors")):
        if name.lower().startswith(("planck", "wmap")) and not any(Path().glob(f"{name}*")):
            raise InputError(f"Found no chain at {source}. {unknown('built-in posterior', name, known)}")
        return None
    from cosmogain.posteriors.as_chain import built_in_chain

    return built_in_chain(name, model or "lcdm")
