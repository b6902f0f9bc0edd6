"""The output of PolyChord and MultiNest."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from cosmogain.chains.chain import Chain
from cosmogain.chains.getdist_files import read_paramnames, read_ranges
from cosmogain.chains.rows import Rows, from_log_weights, read_files, read_text
from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.common.tables import first_row

# The sampler, its files of dead and of live points, and the columns that follow the parameters in each.
_LAYOUTS = (
    ("PolyChord", "_dead-birth.txt", "_phys_live-birth.txt", (" logL", " birth"), (" logL", " birth")),
    (
        "MultiNest",
        "dead-birth.txt",
        "phys_live-birth.txt",
        (" logL", " birth", " mass", " mode"),
        (" logL", " birth", " mode"),
    ),
    ("MultiNest", "ev.dat", "phys_live.points", (" logL", " mass", " mode"), (" logL", " mode")),
)
_NO_PARAMETERS = (" ", "logprior__", "loglike__")
_SUMMARIES = {".stats": "PolyChord", "stats.dat": "MultiNest"}
SUFFIXES = (*(suffix for layout in _LAYOUTS for suffix in layout[1:3]), *_SUMMARIES)
_FLOAT = r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:E[-+]?\d+)?)"
_EVIDENCE = re.compile(rf"^(?:log\(Z\)\s*=|.*Global Log-Evidence\s*:){_FLOAT}\s*\+/-{_FLOAT}\s", re.MULTILINE)


def read(root: str) -> Chain | None:
    """The run with this root, if there is one."""
    for sampler, dead, live, dead_tail, live_tail in _LAYOUTS:
        if Path(root + dead).is_file():
            rows = _read(root, Path(root + dead), (), dead_tail)
            alive = _read(root, Path(root + live), (), live_tail) if _has_rows(root + live) else None
            if alive is None and " birth" not in dead_tail:
                raise InputError(f"{root + dead} cannot be weighted without {root + live}.")
            return _from_points(root, sampler, rows, alive)
    for summary, sampler in _SUMMARIES.items():
        if Path(root + summary).is_file() and Path(f"{root}.txt").is_file():
            rows = _read(root, Path(f"{root}.txt"), (" weight", " chi2"), ())
            weights, log_likelihood = rows.columns.pop(" weight"), -rows.columns.pop(" chi2") / 2
            chain = _chain(root, sampler, rows, weights, log_likelihood)
            found = _EVIDENCE.search(read_text(Path(root + summary)))
            return replace(chain, ln_z=float(found[1]), ln_z_err=float(found[2])) if found else chain
    return None


def _has_rows(path: str) -> bool:
    return Path(path).is_file() and bool(first_row(Path(path)))


def _read(root: str, path: Path, before: tuple[str, ...], after: tuple[str, ...]) -> Rows:
    named_by = Path(f"{root}.paramnames")
    count = len(first_row(path)) - len(before) - len(after)
    names = list(read_paramnames(named_by)[0]) if named_by.is_file() else [f"x{i}" for i in range(count)]
    return read_files([path], [*before, *names, *after], named_by)


def _chain(root: str, sampler: str, rows: Rows, weights: Array, log_likelihood: Array) -> Chain:
    named_by = Path(f"{root}.paramnames")
    labels, derived = read_paramnames(named_by) if named_by.is_file() else ({}, None)
    # cobaya hands PolyChord its whole posterior as the likelihood, and records the parts beside it.
    terms = {n.removeprefix("loglike__"): v for n, v in rows.columns.items() if n.startswith("loglike__")}
    return Chain(
        root,
        sampler,
        {name: values for name, values in rows.columns.items() if not name.startswith(_NO_PARAMETERS)},
        weights,
        (len(weights),),
        kind="nested",
        derived=derived,
        bounds={
            name: ends for name, ends in read_ranges(Path(f"{root}.ranges")).items() if ends[0] < ends[1]
        },
        labels=labels,
        log_likelihood=np.sum(list(terms.values()), axis=0) if terms else log_likelihood,
        likelihoods=tuple(terms),
        log_likelihoods=terms,
        notes=rows.notes,
    )


def _from_points(root: str, sampler: str, dead: Rows, alive: Rows | None) -> Chain:
    columns, notes = dead.columns, dead.notes
    if alive is not None:
        if {name for name in columns if name != " mass"} != alive.columns.keys():
            raise InputError(f"The dead and the live points of {root} do not have the same columns.")
        columns = {name: np.concatenate([columns[name], values]) for name, values in alive.columns.items()}
        notes += alive.notes
    # Sorted by ln L. A finished PolyChord run has its last live points among the dead as well.
    keys = np.column_stack(
        [columns[" logL"], *(v for name, v in columns.items() if not name.startswith(" "))]
    )
    order = np.unique(keys, axis=0, return_index=True)[1]
    # Points that never lay above their birth contour are outside the prior.
    order = order[columns[" logL"][order] > (columns[" birth"][order] if " birth" in columns else -np.inf)]
    if not len(order):
        raise InputError(f"{root} holds no samples yet.")
    columns = {name: values[order] for name, values in columns.items()}
    log_likelihood, died = columns[" logL"], np.arange(len(order))
    if " birth" in columns:
        live = np.searchsorted(np.sort(columns[" birth"]), log_likelihood) - died
    else:
        assert alive is not None
        live = np.minimum(alive.lengths[0], len(order) - died)
    weights, ln_z, ln_z_err = integrate(log_likelihood, np.maximum(live, 1))
    chain = _chain(root, sampler, Rows(columns, (len(order),), notes), weights, log_likelihood)
    return replace(chain, ln_z=ln_z, ln_z_err=ln_z_err)


def integrate(log_likelihood: Array, live: Array) -> tuple[Array, float, float]:
    """Weights, ln Z and its error (Skilling 2006): each death shrinks ln X by 1/n, give or take 1/n."""
    log_volume = -np.cumsum(np.log1p(1 / live))
    before, after = np.append(0, log_volume[:-1]), np.append(log_volume[1:], -np.inf)
    log_weights = log_likelihood + before + np.log(-np.expm1(after - before) / 2)
    weights = from_log_weights(log_weights)
    ln_z = float(log_weights.max() + np.log(weights.sum()))
    weights /= weights.sum()
    sensitivity = 1 - np.cumsum(weights) - np.exp(log_likelihood + log_volume - ln_z)
    return weights, ln_z, float(np.linalg.norm(sensitivity / live))
