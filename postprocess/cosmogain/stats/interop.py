"""Samples from the objects that users already hold, recognised without importing their libraries."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cosmogain.common.errors import InputError, unknown
from cosmogain.stats.samples import Samples, as_floats, default_names, pooled

# Columns that anesthetic and the samplers keep beside the parameters.
_BOOKKEEPING = ("logL", "logL_birth", "logP", "nlive", "chain", "insertion", "weight", "weights")
_BOOKKEEPING_PREFIXES = ("chi2", "minuslog", "logprior")


def as_samples(source: Any, params: Sequence[str] | None = None) -> Samples:
    """Samples from `Samples`, an array, a getdist `MCSamples`, an anesthetic object or a data frame.

    Without `params`, derived parameters (getdist) and bookkeeping columns (data frames) are left out.
    """
    if hasattr(source, "getParamNames"):
        return _from_getdist(source, params)
    if hasattr(source, "columns"):
        return _from_frame(source, params)
    if isinstance(source, Samples):
        return source if params is None else source.select(params)
    values = as_floats(source, "samples")
    # The rows of a bare array may be a Markov chain; if they are not, no correlation will be found.
    rows = Samples(values)
    return as_samples(Samples(rows.values, pooled(rows.values, rows.weights), lengths=[len(rows)]), params)


def matched(first: Any, second: Any, params: Sequence[str] | None = None) -> tuple[Samples, Samples]:
    """Both sets of samples in `params`, or else in the parameters that they share.

    Columns without names are matched by position.
    """
    if isinstance(params, str):
        params = [name.strip() for name in params.split(",")]
    one, two = as_samples(first, params), as_samples(second, params)
    unnamed = [samples.names == default_names(samples.dim) for samples in (one, two)]
    if any(unnamed):
        if one.dim != two.dim:
            raise InputError(
                f"One set of samples has {one.dim} columns and the other {two.dim}, "
                "and without names they cannot be matched."
            )
        names = two.names if unnamed[0] else one.names
        return _renamed(one, names), _renamed(two, names)
    shared = [name for name in one.names if name in two.names]
    if not shared:
        raise InputError(f"The samples share no parameter: {list(one.names)} and {list(two.names)}.")
    return one.select(shared), two.select(shared)


def getdist_lengths(source: Any) -> list[int]:
    """The rows of each chain in an `MCSamples`."""
    lengths = [] if source.chain_offsets is None else np.diff(source.chain_offsets).tolist()
    # Thinning and filtering leave the offsets as they were.
    return lengths if sum(lengths) == len(source.samples) else [len(source.samples)]


def frame_names(source: Any) -> list[str]:
    """The columns of a data frame of pandas or anesthetic."""
    labels = source.columns.get_level_values(0).tolist()
    return [f"x{label}" if isinstance(label, int) else str(label) for label in labels]


def _renamed(samples: Samples, names: tuple[str, ...]) -> Samples:
    if samples.names == names:
        return samples
    return Samples(
        samples.values, samples.weights, names=names, bounds=samples.bounds, lengths=samples.lengths
    )


def _positions(wanted: Sequence[str], known: list[str]) -> list[int]:
    for name in wanted:
        if name not in known:
            raise unknown("parameter", name, known)
    return [known.index(name) for name in wanted]


def _from_getdist(source: Any, params: Sequence[str] | None) -> Samples:
    known = source.getParamNames()
    names = known.getRunningNames() if params is None else params
    limits = np.array([(source.ranges.getLower(n), source.ranges.getUpper(n)) for n in names], dtype=float)
    return Samples(
        source.samples[:, _positions(names, known.list())],
        source.weights,
        names=names,
        bounds=np.where(np.isnan(limits), [-np.inf, np.inf], limits),
        lengths=getdist_lengths(source) if source.sampler == "mcmc" else None,
    )


def _from_frame(source: Any, params: Sequence[str] | None) -> Samples:
    known = frame_names(source)
    if params is None:
        params = [n for n in known if n not in _BOOKKEEPING and not n.startswith(_BOOKKEEPING_PREFIXES)]
    weights = None
    if hasattr(source, "get_weights"):
        weights = source.get_weights()
    elif column := next((name for name in ("weight", "weights") if name in known), None):
        weights = source.iloc[:, known.index(column)]
    return Samples(
        source.iloc[:, _positions(params, known)].to_numpy(),
        weights,
        names=params,
        lengths=None if "nlive" in known else [len(source)],
    )
