"""The output of PolyChord and MultiNest."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from cosmogain.chains.chain import Chain
from cosmogain.chains.formats.getdist import read_paramnames, read_ranges
from cosmogain.chains.formats.paths import on_disk, root_of, unzipped
from cosmogain.chains.prepare import choices
from cosmogain.chains.prepare.rows import Rows, from_rows, read_files
from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.common.tables.reading import first_row, read_text
from cosmogain.stats.samples.roles import from_log_weights
from cosmogain.stats.samples.weighted import default_names

_BORN = (" logL", " birth")
# The sampler, its files of dead and of live points, and the columns that follow the parameters in each.
_LAYOUTS = (
    ("PolyChord", "_dead-birth.txt", "_phys_live-birth.txt", _BORN, _BORN),
    ("MultiNest", "dead-birth.txt", "phys_live-birth.txt", (*_BORN, " mass", " mode"), (*_BORN, " mode")),
    ("MultiNest", "ev.dat", "phys_live.points", (" logL", " mass", " mode"), (" logL", " mode")),
)
_NO_PARAMETERS = (" ", "logprior__", "loglike__")
_SUMMARIES = {".stats": "PolyChord", "stats.dat": "MultiNest"}
SUFFIXES = (*(suffix for layout in _LAYOUTS for suffix in layout[1:3]), *_SUMMARIES)
_FLOAT = r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:E[-+]?\d+)?)"
_EVIDENCE = re.compile(rf"^(?:log\(Z\)\s*=|.*Global Log-Evidence\s*:){_FLOAT}\s*\+/-{_FLOAT}\s", re.MULTILINE)


def find(root: str) -> list[Path]:
    """The run's dead points, or else its weighted samples."""
    summarised = any(on_disk(root + summary).is_file() for summary in _SUMMARIES)
    endings = [layout[1] for layout in _LAYOUTS] + [".txt"] * summarised
    return [path for ending in endings if (path := on_disk(root + ending)).is_file()][:1]


def recognises(path: Path) -> bool:
    """Whether this file belongs to a run that `find` finds."""
    root = root_of(path, SUFFIXES)
    return bool(find(root)) and (path == on_disk(f"{root}.txt") or unzipped(path).endswith(SUFFIXES))


def read(root: str, files: Sequence[Path]) -> Chain:
    """The run from its dead and live points, or else from its weighted samples."""
    for sampler, dead, live, dead_tail, live_tail in _LAYOUTS:
        if on_disk(root + dead).is_file():
            rows, path = _read(root, on_disk(root + dead), (), dead_tail), on_disk(root + live)
            alive = _read(root, path, (), live_tail) if path.is_file() and first_row(path) else None
            if alive is None and " birth" not in dead_tail:
                raise InputError(f"{root + dead} cannot be weighted without {root + live}.")
            return _from_points(root, sampler, rows, alive)
    sampler = next(sampler for summary, sampler in _SUMMARIES.items() if on_disk(root + summary).is_file())
    rows = _read(root, files[0], (" weight", " chi2"), ())
    weights, log_likelihood = rows.columns.pop(" weight"), -rows.columns.pop(" chi2") / 2
    return with_stated_evidence(_chain(root, sampler, rows, weights, log_likelihood), root)


def with_stated_evidence(chain: Chain, root: str) -> Chain:
    """The chain with the ln Z in the sampler's summary, if there is one."""
    for path in (on_disk(root + summary) for summary in _SUMMARIES):
        if path.is_file() and (found := _EVIDENCE.search(read_text(path))):
            return replace(chain, ln_z=float(found[1]), ln_z_err=float(found[2]))
    return chain


def _read(root: str, path: Path, before: tuple[str, ...], after: tuple[str, ...]) -> Rows:
    """A file whose parameters stand between the columns `before` and `after`."""
    named_by = on_disk(f"{root}.paramnames")
    count = len(first_row(path)) - len(before) - len(after)
    names = tuple(read_paramnames(named_by)[0]) if named_by.is_file() else ()
    names = names or choices.current().names_for(str(path), count) or default_names(count)
    return read_files([path], [*before, *names, *after], named_by)


def _chain(root: str, sampler: str, rows: Rows, weights: Array, log_likelihood: Array) -> Chain:
    """The chain of weighted points, with what the sidecars say about them."""
    named_by = on_disk(f"{root}.paramnames")
    labels, derived = read_paramnames(named_by) if named_by.is_file() else ({}, None)
    ranges = read_ranges(on_disk(f"{root}.ranges"))
    # cobaya hands PolyChord its whole posterior as the likelihood, and records the parts beside it.
    terms = {n.removeprefix("loglike__"): v for n, v in rows.columns.items() if n.startswith("loglike__")}
    columns = {name: values for name, values in rows.columns.items() if not name.startswith(_NO_PARAMETERS)}
    ln_l = np.sum(list(terms.values()), axis=0) if terms else log_likelihood
    weighted = Rows({" weight": weights, " loglike": ln_l, **columns}, (len(weights),), rows.notes)
    return replace(
        from_rows(root, sampler, weighted, columns),
        kind="nested",
        derived=derived,
        bounds={name: (low, high) for name, (low, high) in ranges.items() if low < high},
        labels=labels,
        likelihoods=tuple(terms),
        log_likelihoods=terms,
    )


def _from_points(root: str, sampler: str, dead: Rows, alive: Rows | None) -> Chain:
    """Weight the dead and the live points by their shares of the prior volume, and sum ln Z."""
    columns, notes = dead.columns, dead.notes
    if alive is not None:
        if {name for name in columns if name != " mass"} != alive.columns.keys():
            raise InputError(f"The dead and the live points of {root} do not have the same columns.")
        columns = {name: np.concatenate([columns[name], values]) for name, values in alive.columns.items()}
        notes += alive.notes
    # Sorted by ln L. A finished PolyChord run has its last live points among the dead as well.
    keys = np.column_stack([columns[" logL"], *(columns[n] for n in columns if not n.startswith(" "))])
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


def multinest_evidence(weights: Array, log_likelihood: Array, live: int) -> tuple[float, float] | None:
    """ln Z and its error from MultiNest's weights, if the rows are all of its dead and then its live points.

    The i-th dead point has the weight L w / Z, with w = e^(−i/n) / n to first order in 1/n, and the n live
    ones share what is left of the prior. The error is √(H / n) (Skilling 2006; Feroz & Hobson 2008).
    """
    dead, usable = len(weights) - live, (weights > 1e-90) & np.isfinite(log_likelihood)
    if not 0 < live < len(weights) or not usable[dead:].any():
        return None
    log_widths = -np.minimum(np.arange(1, len(weights) + 1), dead) / live - np.log(live)
    shares = weights[usable] / weights[usable].sum()
    each = log_likelihood[usable] + log_widths[usable] - np.log(shares)
    # Separated modes shrink at rates of their own, and a file without its lightest rows has lost count.
    if np.ptp(each) > 1 / live + 0.01 or 1e-99 <= weights[0] < 1e-95:
        return None
    ln_z = float(each[-1])
    return ln_z, float(np.sqrt(max(shares @ log_likelihood[usable] - ln_z, 0) / live))
