"""Which of a table's columns are weights, probabilities and counters, by their names."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.common.options import column_option
from cosmogain.parameters import plain

_PLAIN_ROLES = {
    "weight": r"(importance|sample|posterior)?(weights?|wgts?|wts?)|mult|multiplicity|counts?",
    "chain": r"(chain|rank)(id|idx|index|no|num|number)?|runid",
    "walker": r"walker(id|idx|index|no|num|number)?",
    "nested": r"nlive|loglbirth|insertion",
    "counter": r"|index|id|row|step|draw|iter|iteration|sample|unnamed0",
    "ignored": r"chi(2|sq)(red|reduced|(per)?n?dof|norm|min|best)|red(uced)?chi(2|sq)",
}
# What follows the "ln" of a logarithm, and the names that stand for one without it.
_LOGARITHMS = {
    "log_weight": (r"w|(importance)?(weights?|wgts?|wts?)", r"(?!)"),
    "log_posterior": (r"p|post|posterior|prob|probability", r"post|posterior|lp"),
    "log_likelihood": (r"l|lik|likes?|likelihoods?|lkl", r"like|likelihood"),
    "log_prior": (r"prior", r"prior"),
}
# These are also the logarithms of a luminosity and of a period.
SYMBOLS = r"(ln|log|log10)[lp]|lp"
REPEATS = r"mult|multiplicity|counts?"
_CHI2 = r"(chi2|chisqr?|chisquared?)(tot|total)?|deviance"
_PREFIX = r"(?P<minus>minus|negative|neg|m(?=2|l[on]))?(?P<two>2)?"


class Role(NamedTuple):
    """What a column is: `factor` × its values are the quantity `kind`."""

    kind: str
    factor: float = 1.0
    column: str = ""
    stated: bool = False
    """Whether the user said so."""

    def is_guess(self, pattern: str) -> bool:
        """Whether only its name gives this role, and that name is one of the `pattern`."""
        fixed = self.stated or self.column.startswith(" ")
        return not fixed and bool(re.fullmatch(pattern, plain(self.column)))


@dataclass(frozen=True)
class Columns:
    """What a table holds beside its parameters."""

    weights: Array | None
    log_posterior: Array | None
    log_likelihood: Array | None
    log_prior: Array | None
    log_likelihoods: dict[str, Array]
    labels: list[Array]
    """Each row's chain and walker, as far as they are given."""
    nested: bool
    roles: dict[str, Role]
    """Where each kind of quantity was read from."""


def role_of(name: str) -> Role | None:
    """The role that a name states, with its sign and scale, as in -2lnL, minuslogpost or chi2."""
    key = plain(name)
    sign = -1.0 if re.match(r"[\s$]*[-−–]", name) else 1.0
    if name.startswith("chi2__"):
        return None
    if name.startswith(("minuslogprior__", "logprior__")):
        return Role("ignored", column=name)
    for kind, pattern in _PLAIN_ROLES.items():
        if re.fullmatch(pattern, key):
            return Role(kind, column=name)
    if re.fullmatch(_CHI2, key):
        return Role("log_likelihood", -sign / 2, name)
    for kind, (argument, alone) in _LOGARITHMS.items():
        pattern = rf"{_PREFIX}(?:(?:ln|log(?P<ten>10)?)(?:{argument})|{alone})"
        if match := re.fullmatch(pattern, "minuslnl" if key == "nll" else key):
            scale = (0.5 if match["two"] else 1) * (math.log(10) if match["ten"] else 1)
            return Role(kind, (-sign if match["minus"] else sign) * scale, name)
    return None


def split_columns(
    source: str, columns: dict[str, Array], declared: Collection[str] = (), stated: Collection[Role] = ()
) -> Columns:
    """Take all but the parameters out of `columns`. Those `declared` are parameters whatever their names.

    A reader starts a name with a space if its format fixes the role. Only the user's `stated` roles go first.
    """
    roles = {name: role for name in columns if name not in declared and (role := role_of(name))}
    roles |= {role.column: role for role in stated}
    roles = {name: role for name, role in roles.items() if not _is_misnamed(source, role, roles, columns)}
    terms = _pop_likelihoods(columns, {*declared, *roles} - {"chi2"})
    values = {name: columns.pop(name) for name in roles}
    ranked = sorted(roles.values(), key=lambda role: (*_rank(role), abs(role.factor) != 1))
    chosen = {role.kind: role for role in reversed(ranked)}

    def read(role: Role) -> Array:
        return values[role.column] if role.factor == 1 else role.factor * values[role.column]

    def weights_in(role: Role) -> Array:
        return read(role) if role.kind == "weight" else from_log_weights(read(role))

    weighty = [role for role in ranked if role.kind in ("weight", "log_weight")]
    weights = weights_in(weighty[0]) if weighty else None
    for other in weighty[1:]:
        assert weights is not None
        rivals = _rank(other) == _rank(weighty[0]) or not (weighty[0].stated or np.ptp(weights))
        if rivals and not _proportional(weights, weights_in(other)):
            raise InputError(
                f"{source}: {weighty[0].column.strip()} and {other.column} are both weights, and differ. "
                f"Say which to use, as in {column_option(other.column, other.kind)}."
            )
    posterior, likelihood, prior = (
        read(chosen[kind]) if kind in chosen else None
        for kind in ("log_posterior", "log_likelihood", "log_prior")
    )
    if likelihood is None and posterior is not None and prior is not None:
        with np.errstate(invalid="ignore"):
            likelihood = posterior - prior
    if posterior is None and likelihood is not None and prior is not None:
        posterior = likelihood + prior
    labels = [read(chosen[kind]) for kind in ("chain", "walker") if kind in chosen]
    return Columns(weights, posterior, likelihood, prior, terms, labels, "nested" in chosen, chosen)


def from_log_weights(log_weights: Array) -> Array:
    """Weights from their logarithms, scaled so that the largest is 1."""
    weights: Array = np.exp(log_weights - np.max(log_weights, where=np.isfinite(log_weights), initial=-1e300))
    return weights


def label_numbers(name: str, cells: Any) -> tuple[str, Array] | None:
    """A column of text as the number of each row's chain or walker, with its role; None if it is neither.

    Under an unknown name, labels are chains if each fills one long run of rows.
    """
    _, numbers = np.unique(np.asarray(cells, dtype=str), return_inverse=True)
    if (role := role_of(name)) and role.kind in ("chain", "walker"):
        return name, numbers.astype(float)
    runs = np.count_nonzero(np.diff(numbers)) + 1
    return ("chain", numbers.astype(float)) if 1 < runs == numbers.max() + 1 <= len(numbers) / 100 else None


def grouped(lengths: Collection[int], labels: Collection[Array]) -> tuple[Array, list[int]] | None:
    """The order that gathers each walker's rows, and how many it has; None if most labels occur once."""
    keys = np.stack([np.repeat(np.arange(len(lengths)), list(lengths)), *labels])
    order = np.lexsort(keys[::-1])
    edges = np.flatnonzero(np.diff(keys[:, order]).any(axis=0)) + 1
    return None if len(edges) > len(order) / 2 else (order, np.diff([0, *edges, len(order)]).tolist())


def _is_misnamed(source: str, role: Role, roles: dict[str, Role], columns: dict[str, Array]) -> bool:
    """Whether a column's values, or another column, show it to be a parameter with the name of a role."""
    values, others = columns[role.column], [other for other in roles.values() if other is not role]
    if role.kind in ("counter", "chain", "walker") and role.column.isalpha() and not role.stated:
        return bool((values[np.isfinite(values)] % 1).any())
    if role.is_guess(SYMBOLS):
        # Two columns of one logarithm differ by a constant.
        rivals = (other for other in others if other.kind == role.kind and not other.is_guess(SYMBOLS))
        with np.errstate(invalid="ignore"):
            gaps = [np.ptp(role.factor * values - other.factor * columns[other.column]) for other in rivals]
        return bool(min(gaps, default=0) > 0.1)
    if not role.is_guess(REPEATS):
        return False
    weights = [other for other in others if other.kind.endswith("weight") and not other.is_guess(REPEATS)]
    if (values < 0).any() or _are_repeats(values):
        return bool((values < 0).any())
    # CosmoMC's first two columns are mult and the likelihood, and importance sampling makes mult a fraction.
    first, second, *_ = *columns, ""
    if weights or (role.column == first and second in roles and roles[second].kind.startswith("log_")):
        return bool(weights)
    raise InputError(
        f"{source}: what is the column {role.column}? It is named like the repeats of a row, and holds "
        f"fractions. Pass {column_option(role.column, 'weight')}, or else 'parameter'."
    )


def _are_repeats(values: Array) -> bool:
    """Whether values are whole numbers, or small whole multiples of the least of them."""
    values = values[np.isfinite(values) & (values > 0)]
    counts = values / values.min(initial=np.inf)
    return not (values % 1).any() or bool(np.abs(counts - counts.round()).max() < 0.01)


def _rank(role: Role) -> tuple[bool, bool]:
    """A key that sorts first the roles that the user stated, and then those that the format fixes."""
    return not role.stated, not role.column.startswith(" ")


def _proportional(one: Array, other: Array, tolerance: float = 0.01) -> bool:
    """Whether two columns are the same, once each is scaled to a sum of 1."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return not np.nansum(np.abs(one / np.nansum(one) - other / np.nansum(other))) > tolerance


def _pop_likelihoods(columns: dict[str, Array], spoken_for: Collection[str]) -> dict[str, Array]:
    """ln L of each likelihood. cobaya puts its totals by type before `chi2`, CosmoMC after `chi2_prior`."""
    names = [name for name in columns if name not in spoken_for]
    start = names.index("chi2") if "chi2" in names[:-1] and names[-1].startswith("chi2_") else 0
    stop = names.index("chi2_prior") if "chi2_prior" in names else len(names)
    chi2 = {name: columns.pop(name) for name in names if name.startswith("chi2_") and name != "chi2_prior"}
    total = columns.get("chi2")
    if total is not None and not np.allclose(total, sum(chi2.values()), rtol=1e-4):
        # A χ² for each degree of freedom, under whatever name, is no term of the total.
        chi2 = {n: v for n, v in chi2.items() if n.startswith("chi2__") or not _proportional(total, v, 1e-5)}
    return {name[5:].removeprefix("_"): -chi2[name] / 2 for name in names[start:stop] if name in chi2}
