"""What every chain goes through once read: unusable rows, usual names and units, and burn-in."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import ArrayLike

from cosmogain.chains.chain import Chain
from cosmogain.chains.checks.columns import with_checked_likelihood, without_unknown_columns
from cosmogain.chains.formats import locate, objects
from cosmogain.chains.formats.cobaya_post import parent_root, with_true_weights, without_parent
from cosmogain.chains.prepare.burn_in import find_burn_in, is_correlated, is_sorted
from cosmogain.chains.prepare.choices import Choices, applied
from cosmogain.chains.prepare.names import require_physical, translate, typical_value
from cosmogain.chains.prepare.rows import deinterleaved, interleaved_walkers, keep_rows
from cosmogain.common.errors import InputError, unknown
from cosmogain.common.options import column_option
from cosmogain.common.results import Aside
from cosmogain.stats.samples.weighted import Samples, pooled

NAMED: WeakValueDictionary[str, Chain] = WeakValueDictionary()
"""The chains to which `in_memory` has given names."""

_T = TypeVar("_T")
_CONVENTIONS = {"MontePython": "class", "cobaya (CLASS)": "class", "CosmoSIS": "cosmosis"}


def load(
    source: Any,
    *,
    burn_in: float | None = None,
    names: Sequence[str] | None = None,
    weights: ArrayLike | None = None,
    columns: Mapping[str, str] | None = None,
) -> Chain:
    """Read a chain, running none of its code and writing nothing.

    Args:
        source: A root, file or folder; an object of getdist, anesthetic, cobaya or pandas; a mapping of
            columns; or an array, (rows, parameters) or (steps, walkers, parameters).
        burn_in: A fraction of each Markov chain, or from 1 on a number of rows. By default it is detected.
        names: The columns of an array, or of a file with no header.
        weights: Those of an array's rows.
        columns: What a column holds: a role such as "weight" or "chi2", a parameter's name, a multiple such
            as "1000*mnu", "parameter" or "ignore".

    Returns:
        The rows after burn-in and at temperature 1, under the names and in the units of cobaya's `camb`.
    """
    stored = isinstance(source, Chain | Samples | str | os.PathLike) or hasattr(source, "getParamNames")
    if stored and weights is not None:
        raise InputError("`weights` are for arrays. This chain has its own.")
    chosen = Choices(columns or {}, names)
    chain = load_with(source, chosen, burn_in, weights)
    require_used([chosen], [chain])
    return chain


def load_with(
    source: Any,
    chosen: Choices,
    burn_in: float | None,
    weights: ArrayLike | None = None,
    earlier: Sequence[Chain] = (),
) -> Chain:
    """As `load`, for choices of which some may be meant for other chains.

    If this is the output of cobaya's `post`, the run that it reweighted may be among the `earlier` ones.
    """
    source = NAMED.get(source, source) if isinstance(source, str) else source
    if isinstance(source, Chain):
        if burn_in is not None or chosen.columns:
            raise InputError(f"{source.source} is loaded already, so its burn-in and columns are settled.")
        return source
    if burn_in is not None and not 0 <= burn_in < np.inf:
        raise InputError(f"The burn-in must be a fraction below 1 or a number of rows, not {burn_in:g}.")
    with applied(chosen):
        is_path = isinstance(source, str | os.PathLike)
        chain = locate.read(os.fspath(source)) if is_path else objects.read(source, weights)
    if not chain.sampled:
        raise InputError(f"{chain.source} has no column of a sampled parameter.")
    chain = in_usual_units(_without_unusable_rows(_with_walkers_apart(chain)), chosen)
    if root := parent_root(chain):
        parent = load_with(root, Choices(chosen.columns), 0)
        chain = replace(with_true_weights(parent, chain), kind=parent.kind)
    else:
        chain = without_parent(chain, earlier)
    # Weights show in all the rows, and a likelihood in those after the burn-in.
    chain, rows = without_unknown_columns(chain), len(chain)
    chain = _without_copies(_without_burn_in(chain, burn_in))
    chain = without_unknown_columns(chain) if len(chain) < rows else chain
    require_physical(chain)
    chain = with_checked_likelihood(chain)
    for values in (chain.weights, *chain.columns.values()):
        values.flags.writeable = False
    return chain


def require_used(choices: Sequence[Choices], chains: Sequence[Chain]) -> None:
    """Refuse a choice that applied to none of these chains."""
    if any(chosen.names is not None for chosen in choices) and not any(chosen.named for chosen in choices):
        raise InputError(
            f"Names are for arrays and for files with no header, and {chains[0].source} has its own. "
            f"To rename a column, use {column_option('OLD', 'NEW')}."
        )
    used = {name for chosen in choices for name in chosen.used}
    for name in (name for chosen in choices for name in chosen.columns if name not in used):
        written = [chain.as_written(name)[0] for chain in chains for name in chain.names]
        written += [role.column.strip() for chain in chains for role in chain.roles.values()]
        raise unknown("column", name, dict.fromkeys(written))


def _with_walkers_apart(chain: Chain) -> Chain:
    """Gather each walker's rows, if repeated values show that unlabelled walkers take turns."""
    if chain.kind != "unknown":
        return chain
    # A column that counts the walkers repeats as they do, so two columns must agree.
    counts = {interleaved_walkers(chain.columns[name][: chain.lengths[0]]) for name in chain.sampled[:2]}
    if len(counts) > 1 or (walkers := counts.pop()) == 1:
        return chain
    note = Aside(f"Its rows are taken to be those of {walkers} walkers in turn, as their repeats show.")
    return deinterleaved(chain.noting(note, kind="mcmc"), walkers)


def _without_unusable_rows(chain: Chain) -> Chain:
    """Drop the rows of no weight, and those with a value that is not finite."""
    if (chain.weights < 0).any():
        raise InputError(
            f"{chain.source} has negative weights, down to {np.nanmin(chain.weights):g}. "
            "If they are logarithms, name their column log_weight, or pass "
            f"{column_option('NAME', 'log_weight')}."
        )
    sound = np.isfinite(chain.weights)
    if chain.log_posterior is not None and np.isfinite(chain.log_posterior).any():
        sound &= np.isfinite(chain.log_posterior)
    elif chain.log_likelihood is not None and np.isfinite(chain.log_likelihood).mean() > 0.99:
        sound &= np.isfinite(chain.log_likelihood)
    for name in chain.sampled:
        finite = np.isfinite(chain.columns[name])
        # Where nothing says what was sampled, a column with many gaps is taken to be derived.
        if chain.derived is not None or finite.mean() > 0.99:
            sound &= finite
    if count := np.count_nonzero(~sound & (chain.weights != 0)):
        note = f"{count} of {len(chain)} rows held NaN, an infinity or a gap, and were left out."
        chain = chain.noting(note)
    sound &= chain.weights > 0
    if not sound.any():
        raise InputError(f"{chain.source} has no row with finite values and a positive weight.")
    return chain if sound.all() else keep_rows(chain, sound)


def _without_burn_in(chain: Chain, asked: float | None) -> Chain:
    """Decide whether the rows are a Markov chain, and if so cut its burn-in, as asked or as detected."""
    doubtful = False
    if chain.kind == "unknown":
        counts = chain.weights / max(chain.weights.min(), 1e-7 * chain.weights.max())
        repeats = counts.max() < 1e6 and np.allclose(counts, counts.round(), rtol=1e-5, atol=0)
        doubtful = not is_correlated(chain, beyond_drift=not repeats)
        markov = not is_sorted(chain) and (repeats or not doubtful)
        chain = replace(chain, kind="mcmc" if markov else "independent")
    none = (0,) * len(chain.lengths)
    if chain.kind != "mcmc" or (chain.burn_in and asked is None):
        notes = ("Its rows are no Markov chain, so no burn-in was cut.",) if asked else ()
        return chain.noting(*notes, burn_in=none)
    if asked is None:
        cuts = find_burn_in(chain)
        # Uncorrelated rows that change slowly all along are nested samples of equal weight.
        if doubtful and sum(cuts) > 0.1 * len(chain):
            return replace(chain, kind="independent", burn_in=none)
    else:
        cuts = tuple(min(length, round(asked * length if asked < 1 else asked)) for length in chain.lengths)
    if sum(cuts) == len(chain):
        raise InputError(
            f"{chain.source} has no rows left after the burn-in: its longest file has {max(cuts)}."
        )
    if any(cuts):
        keep = np.concatenate([np.arange(n) >= cut for n, cut in zip(chain.lengths, cuts, strict=True)])
        chain = keep_rows(chain, keep)
    return replace(chain, burn_in=cuts)


def _without_copies(chain: Chain) -> Chain:
    """Merge the copies of a row, as resampling to equal weights makes, into one heavier row."""
    weights = pooled(np.column_stack([chain.columns[name] for name in chain.sampled[:8]]), chain.weights)
    kept = weights > 0
    # The repeats of a Markov chain already count in its autocorrelation.
    if kept.all() or (chain.kind == "mcmc" and is_correlated(chain, beyond_drift=False)):
        return chain
    return keep_rows(replace(chain, weights=weights), kept)


def in_usual_units(chain: Chain, chosen: Choices | None = None) -> Chain:
    """The chain under the names and in the units of `cosmogain.parameters`, priors and all."""
    typical = {name: typical_value(values) for name, values in chain.columns.items()}
    typical |= {n: chain.fixed.get(n, np.nan) for n in (*chain.fixed, *chain.priors) if n not in typical}
    chosen = chosen or Choices()
    stated = chosen.parameters(chain.columns)
    table = translate(typical, _CONVENTIONS.get(chain.format), stated)
    kept = {name for name, meaning in chosen.of(stated).items() if meaning == "parameter"}

    def usual(name: str) -> str:
        return table[name][0] if name in table else name

    def factor(name: str) -> float:
        return table[name][1] if name in table else 1.0

    def renamed(entries: Mapping[str, _T]) -> dict[str, _T]:
        return {usual(name): entry for name, entry in entries.items()}

    # A density in rescaled parameters is rescaled too.
    jacobian = sum(np.log(factor(name)) for name in chain.sampled) if chain.prior_normalised else 0.0
    return replace(
        chain,
        columns=renamed({n: v if factor(n) == 1 else v * factor(n) for n, v in chain.columns.items()}),
        derived=None if chain.derived is None else frozenset(map(usual, chain.derived)),
        missing=tuple(map(usual, chain.missing)),
        cosmological=frozenset(map(usual, chain.cosmological)),
        distinct=frozenset(map(usual, kept)),
        named=frozenset(map(usual, stated.keys() - kept)),
        inputs={name: frozenset(map(usual, inputs)) for name, inputs in chain.inputs.items()},
        fixed=renamed({name: value * factor(name) for name, value in chain.fixed.items()}),
        bounds=renamed({n: (low * factor(n), high * factor(n)) for n, (low, high) in chain.bounds.items()}),
        priors=renamed({name: prior.scaled(factor(name)) for name, prior in chain.priors.items()}),
        labels=renamed({name: label for name, label in chain.labels.items() if label and factor(name) == 1}),
        renamed={new: (name, by) for name, (new, by) in table.items() if (new, by) != (name, 1.0)},
        log_prior=None if chain.log_prior is None else chain.log_prior - jacobian,
        log_posterior=None if chain.log_posterior is None else chain.log_posterior - jacobian,
    )
