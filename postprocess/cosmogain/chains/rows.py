"""The rows of a run's files, and what the sampler's own columns among them mean."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from cosmogain.chains.chain import Chain
from cosmogain.chains.names import plain
from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.common.layout import Layout
from cosmogain.common.tables import Table, first_row, open_text, read_rows, require_size

# Each role's spellings, without letter case or punctuation, and the factor that turns each into it.
_ROLES = {
    "weight": dict.fromkeys(("weight", "weights", "wt", "multiplicity", "mult", "count", "counts"), 1.0),
    "log_weight": dict.fromkeys(("logweight", "logweights", "logw", "logwt", "lnweight", "lnw"), 1.0),
    "log_posterior": dict.fromkeys(("minuslogpost", "neglogpost"), -1.0)
    | dict.fromkeys(
        ("logpost", "logposterior", "lnpost", "post", "logprob", "lnprob", "logp", "lnp", "lp"), 1.0
    ),
    "log_likelihood": dict.fromkeys(("loglike", "loglikelihood", "lnlike", "logl", "lnl", "like"), 1.0)
    | {"minusloglike": -1.0, "chi2": -0.5},
    "log_prior": {"minuslogprior": -1.0, "logprior": 1.0, "lnprior": 1.0, "prior": 1.0},
    "chain": dict.fromkeys(("chain", "chainid", "rank"), 1.0),
    "walker": dict.fromkeys(("walker", "walkerid"), 1.0),
}
_COUNTERS = ("", "index", "id", "row", "step", "draw", "iter", "iteration", "sample", "unnamed0")
_WALKER_ROWS = 50_000
_NESTED = ("nlive", "loglbirth", "insertion")


@dataclass(frozen=True)
class Rows:
    """The files of a run, one after another."""

    columns: dict[str, Array]
    lengths: tuple[int, ...]
    notes: tuple[str, ...] = ()


def read_text(path: Path) -> str:
    with open_text(path) as file:
        return file.read()


def comments(path: Path) -> list[str]:
    """The comment lines above the first row, without their first '#'."""
    found = []
    with open_text(path) as file:
        for line in map(str.strip, file):
            if line and not line.startswith("#"):
                break
            found += [line[1:]] if line else []
    return found


def read_files(files: Sequence[Path], names: Sequence[str], named_by: Path) -> Rows:
    """Rows that a sampler wrote, with spaces between the values."""

    def read(path: Path) -> Table:
        if (width := len(first_row(path))) not in (0, len(names)):
            raise InputError(f"{path} has {width} columns, but {named_by} describes {len(names)}.")
        return read_rows(path, Layout(tuple(names)), growing=True)

    return join(files, read)


def join(files: Sequence[Path], read: Callable[[Path], Table]) -> Rows:
    require_size(files)
    parts: dict[str, list[Array]] = {}
    lengths: list[int] = []
    notes = []
    for path in files:
        table = read(path)
        if table.cut_short:
            notes.append(f"The last line of {path.name} is unfinished, and was left out.")
        if len(table) < 2 and len(files) > 1:
            notes.append(f"{path.name} has {'one row' if len(table) else 'no rows'}, and was left out.")
            continue
        columns = _numeric_columns(table)
        if lengths and columns.keys() != parts.keys():
            differing = ", ".join(sorted(columns.keys() ^ parts.keys()))
            raise InputError(f"{path} and {files[0].name} do not have the same columns: {differing}.")
        lengths.append(len(table))
        for name in list(columns):
            parts.setdefault(name, []).append(columns.pop(name))
        del table
    if not sum(lengths):
        raise InputError(f"{files[0]} holds no samples yet.")
    # Joining one column at a time never holds two copies of the run.
    joined = {name: _joined(parts.pop(name)) for name in list(parts)}
    return Rows(joined, tuple(lengths), tuple(notes))


def _joined(parts: list[Array]) -> Array:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _numeric_columns(table: Table) -> dict[str, Array]:
    """Every named column but those of text. Text among numbers is an error."""
    named = [(name, values) for name, values in zip(table.names, table.columns, strict=True) if name]
    # A reader starts a name with a space to keep it apart from any parameter, and then relies on it.
    needed = [name for name, _ in named if name.startswith(" ") or plain(name) in _ROLES["weight"]]
    numeric = [name for name, values in named if name in needed or not np.isnan(values).all()]
    return {name: table.numbers(name, finite=False) for name in numeric}


def from_rows(source: str, format: str, rows: Rows, declared: Collection[str] = ()) -> Chain:
    """Tell the parameters from the weights, probabilities and counters, by their names.

    Those `declared` are parameters whatever they are called.
    """
    order = list(rows.columns)
    parameters = {name: rows.columns.pop(name) for name in order if name in declared}
    columns = rows.columns
    nested = any(plain(name) in _NESTED for name in columns)
    terms = _pop_likelihoods(columns)
    for name in list(columns):
        if plain(name) in (*_COUNTERS, *_NESTED) or name.startswith(("minuslogprior__", "logprior__")):
            del columns[name]
    roles = {role: _pop_role(columns, spellings) for role, spellings in _ROLES.items()}
    weights, log_weights = roles["weight"], roles["log_weight"]
    if weights is None and log_weights is not None:
        weights = from_log_weights(log_weights)
    posterior, likelihood, prior = roles["log_posterior"], roles["log_likelihood"], roles["log_prior"]
    if likelihood is None and posterior is not None and prior is not None:
        with np.errstate(invalid="ignore"):
            likelihood = posterior - prior
    if posterior is None and likelihood is not None and prior is not None:
        posterior = likelihood + prior
    parameters |= {name: columns.pop(name) for name in list(columns)}
    columns |= {name: parameters[name] for name in order if name in parameters}
    if not columns:
        raise InputError(f"{source} has no columns of parameters.")
    chain = Chain(
        source,
        format,
        columns,
        np.ones(sum(rows.lengths)) if weights is None else weights,
        rows.lengths,
        kind="nested" if nested else "unknown",
        log_posterior=posterior,
        log_likelihood=likelihood,
        log_prior=prior,
        likelihoods=tuple(terms),
        log_likelihoods=terms,
        notes=rows.notes,
    )
    labels = [label for label in (roles["chain"], roles["walker"]) if label is not None]
    return by_walker(chain, *labels) if labels else chain


def from_log_weights(log_weights: Array) -> Array:
    weights: Array = np.exp(log_weights - np.max(log_weights, where=np.isfinite(log_weights), initial=-1e300))
    return weights


def cooled(chain: Chain, temperature: float) -> Chain:
    """A chain that sampled p^(1/T), and wrote ln p / T, reweighted to p with one scale for all files."""
    if temperature == 1 or chain.log_posterior is None:
        return chain
    return replace(
        chain,
        weights=chain.weights * from_log_weights((temperature - 1) * chain.log_posterior),
        log_posterior=temperature * chain.log_posterior,
        notes=(*chain.notes, f"The run was at temperature {temperature:g}, and was reweighted to 1."),
    )


def by_walker(chain: Chain, *labels: Array) -> Chain:
    """Gather the rows of each walker, which ensemble samplers interleave."""
    keys = np.stack([np.repeat(np.arange(len(chain.lengths)), chain.lengths), *labels])
    order = np.lexsort(keys[::-1])
    edges = np.flatnonzero(np.diff(keys[:, order]).any(axis=0)) + 1
    if len(edges) > len(chain) / 2:
        return chain
    return take(chain, order, np.diff([0, *edges, len(chain)]).tolist())


def interleaved_walkers(values: Array) -> int:
    """How many walkers take turns in a column, or 1. One that rejects a step repeats its last value."""
    order = np.argsort(values[:_WALKER_ROWS], kind="stable")
    lags = np.diff(order)[np.diff(values[order]) == 0]
    counts = np.bincount(lags, minlength=2)
    return int(counts.argmax()) if counts.max() > max(0.8 * len(lags), 0.1 * len(order)) else 1


def by_turns(chain: Chain, walkers: int) -> Chain:
    return by_walker(chain, np.concatenate([np.arange(length) % walkers for length in chain.lengths]))


def take(chain: Chain, rows: Array, lengths: Sequence[int]) -> Chain:
    """Some rows of a chain that is being read. It is emptied on the way, to save memory."""
    assert isinstance(chain.columns, dict)

    def taken(values: Array | None) -> Array | None:
        return None if values is None else values[rows]

    return replace(
        chain,
        columns={name: chain.columns.pop(name)[rows] for name in chain.names},
        weights=chain.weights[rows],
        lengths=tuple(lengths),
        log_posterior=taken(chain.log_posterior),
        log_likelihood=taken(chain.log_likelihood),
        log_prior=taken(chain.log_prior),
        log_likelihoods={name: values[rows] for name, values in chain.log_likelihoods.items()},
    )


def _pop_role(columns: dict[str, Array], spellings: dict[str, float]) -> Array | None:
    found = {plain(name): columns.pop(name) for name in list(columns) if plain(name) in spellings}
    return next((factor * found[key] for key, factor in spellings.items() if key in found), None)


def _pop_likelihoods(columns: dict[str, Array]) -> dict[str, Array]:
    """ln L of each likelihood. cobaya puts its totals by type before `chi2`, CosmoMC after `chi2_prior`."""
    names = list(columns)
    start = names.index("chi2") if "chi2" in names[:-1] and names[-1].startswith("chi2_") else 0
    stop = names.index("chi2_prior") if "chi2_prior" in names else len(names)
    chi2 = {name: columns.pop(name) for name in names if name.startswith("chi2_") and name != "chi2_prior"}
    return {name[5:].removeprefix("_"): -chi2[name] / 2 for name in names[start:stop] if name in chi2}
