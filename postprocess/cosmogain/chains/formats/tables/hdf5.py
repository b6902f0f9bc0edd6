"""HDF5: emcee's backend, ArviZ's netCDF-4, and arrays that were saved side by side, as zeus does."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cosmogain.chains.chain import Chain
from cosmogain.chains.formats.tables import binary
from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.stats.samples.roles import REPEATS


def read(root: str, files: Sequence[Path]) -> Chain:
    """The run in the file, or in the group that a root of the form FILE:GROUP names."""
    import h5py

    path = files[0]
    # A running job holds the lock.
    with binary.reading(path, "HDF5 or netCDF-4"), h5py.File(path, "r", locking=False) as file:
        if any(_variables(g) for g in (file.get("posterior"), file) if isinstance(g, h5py.Group)):
            return _arviz(path, file)
        groups = {"/": file}
        file.visititems(lambda name, g: groups.update({name: g} if isinstance(g, h5py.Group) else {}))
        backends = [name for name, group in groups.items() if "iteration" in group.attrs and "chain" in group]
        filled = [name for name in groups if any(d.size > 1 for d in _datasets(groups[name]).values())]
        if not filled or "prior/draw" in file:
            raise InputError(f"{path} holds no samples of a posterior.")
        if "sampler/log_l_0" in file:
            raise InputError(f"{path} is a checkpoint of nautilus. Give the chain that the run wrote.")
        if any("pandas_type" in group.attrs for group in groups.values()):
            raise InputError(f"{path} is from pandas's to_hdf, which pickles. Save it as CSV or Parquet.")
        group = groups[part := binary.chosen_part(root, path, backends or filled)]
        if part in backends:
            return _emcee(path, group)
        arrays = {name: np.asarray(dataset[()]) for name, dataset in _datasets(group).items()}
        return binary.from_arrays(path, "HDF5", _texts(group) | arrays)


def _datasets(group: Any) -> dict[str, Any]:
    """The arrays directly in a group."""
    return {name: item for name, item in group.items() if getattr(item, "shape", None) is not None}


def _texts(group: Any) -> dict[str, Array]:
    """The lists of text in and around a group, where people keep their parameters' names."""
    found: dict[str, Any] = {}
    for holder in (group.file, group):
        datasets = _datasets(holder)
        found |= {name: dataset[()] for name, dataset in datasets.items() if dataset.dtype.kind in "OS"}
        for item in (holder, *datasets.values()):
            found |= {name: item.attrs[name] for name in item.attrs if np.ndim(item.attrs[name]) == 1}
    return {name: np.asarray(v) for name, v in found.items() if np.asarray(v).dtype.kind in "OSU"}


def _emcee(path: Path, group: Any) -> Chain:
    """The steps in emcee's backend, with its blobs as derived parameters."""
    # The arrays are grown in advance, and hold zeros beyond the steps that were taken.
    if not (steps := int(group.attrs["iteration"])):
        raise InputError(f"{path} holds no samples yet.")
    positions = group["chain"][:steps]
    names = binary.column_names(path, positions.shape[2], _texts(group))
    arrays = {name: positions[..., index] for index, name in enumerate(names)}
    blobs = binary.flattened("blob", group["blobs"][:steps], 2) if "blobs" in group else {}
    arrays |= {name: values for name, values in blobs.items() if name not in arrays}
    arrays["logpost"] = group["log_prob"][:steps]
    chain = binary.from_walkers(path, "emcee", {name: values.T for name, values in arrays.items()}, names)
    return replace(chain, kind="mcmc", derived=frozenset(chain.columns.keys() & blobs.keys() - set(names)))


def _arviz(path: Path, file: Any) -> Chain:
    """ArviZ's posterior, with the log-probabilities in its other groups."""
    posterior = file.get("posterior", file)
    variables = _variables(posterior)
    arrays: dict[str, Array] = {}
    for name, dataset in variables.items():
        values = _by_chain(dataset)
        axes = [posterior.get(axis) for axis in _dimensions(dataset) if axis not in ("chain", "draw")]
        if len(axes) == 1 and (ticks := axes[0]) is not None and ticks.dtype.kind in "OS":
            # The labels of a lone vector are the parameters' names.
            prefix = f"{name}_" if len(variables) > 1 else ""
            arrays |= {prefix + tick: values[..., index] for index, tick in enumerate(ticks.asstr()[()])}
        else:
            arrays |= binary.flattened(name, values, 2)
    # Its draws have no weights. Other roles can be among the variables, as functions of the sampled ones.
    sampled = [name for name in arrays if re.fullmatch(REPEATS, name.lower())]
    statistics, notes = _variables(file.get("sample_stats", {})), []
    # Gradient samplers record the density in their own unbounded coordinates, with its Jacobian.
    library = np.asarray(posterior.attrs.get("inference_library", "emcee")).astype(str).item()
    if "lp" in statistics and library == "emcee":
        arrays["logpost"] = _by_chain(statistics["lp"])
    elif "lp" in statistics:
        notes.append(f"Its lp is not used, as {library} may record it in transformed parameters.")
    for role, group in (("loglike", "log_likelihood"), ("logprior", "log_prior")):
        terms = [_by_chain(dataset) for dataset in _variables(file.get(group, {})).values()]
        # ArviZ files all of emcee's blobs as likelihoods, unless it is told what they are.
        if terms and not (len(terms) > 1 and "logpost" in arrays and "inference_library" in posterior.attrs):
            arrays[role] = np.sum([t.reshape(*t.shape[:2], -1).sum(2, dtype=float) for t in terms], axis=0)
    if "diverging" in statistics and (count := np.count_nonzero(statistics["diverging"][()])):
        notes.append(f"The sampler reported {count} divergent transitions.")
    chain = binary.from_walkers(path, "ArviZ", arrays, sampled)
    return chain.noting(*notes, kind="mcmc")


def _dimensions(dataset: Any) -> list[str]:
    """The names of a netCDF variable's axes."""
    return [dim[0].name.rpartition("/")[2] if len(dim) else "" for dim in dataset.dims]


def _variables(group: Any) -> dict[str, Any]:
    """A group's variables that have the axes chain and draw."""
    return {name: d for name, d in _datasets(group).items() if {"chain", "draw"} <= set(_dimensions(d))}


def _by_chain(dataset: Any) -> Array:
    """A variable as (chain, draw, …)."""
    dimensions = _dimensions(dataset)
    return np.moveaxis(np.asarray(dataset), [dimensions.index("chain"), dimensions.index("draw")], [0, 1])
