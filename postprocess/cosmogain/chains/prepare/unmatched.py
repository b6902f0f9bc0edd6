"""Parameters that two runs may both have varied, under two names."""

import re
from collections.abc import Sequence
from itertools import permutations, product

import numpy as np

from cosmogain.chains.chain import Chain
from cosmogain.common.errors import InputError
from cosmogain.common.options import column_option, option
from cosmogain.parameters import PARAMETERS, plain

# The usual nuisance parameters of supernovae, galaxies and the CMB.
_NUISANCE = re.compile(
    r"alpha|beta|gamma|m|mb|mabs|(b|c|m|x)\d+|b(lin|g|bgs|lrg|elg|qso)\d*|(bias|dz|deltaz|a?cal).*|.*(cal|bias)"
    r"|aplanck|(a|alpha|eta)\d?ia|.+sz|sig(ma)?(int|v|fog)"
)
# Among more unknown names than this, one has like values by chance, so the names must be alike as well.
_FEW = 3
# Two runs can be this many σ apart in one parameter, or differ by this factor in its error.
_APART, _WIDER = 5, 100


def require_matched(chains: Sequence[Chain], spanned: Sequence[set[str]]) -> None:
    """Stop if a cosmological parameter of one run may be the one that another run has under an unknown name.

    `spanned` has, for each chain, the known parameters that its own already determine.
    """
    for (one, _), (other, determined) in permutations(zip(chains, spanned, strict=True), 2):
        unknowns = [name for name in _unmatched(other, one) if name not in PARAMETERS]
        ours = [name for name in _unmatched(one, other) if name not in determined]
        for name, unknown in product(ours, unknowns):
            declared = unknown in other.cosmological
            cosmological = name in PARAMETERS or name in one.cosmological or declared
            suspect = cosmological and (declared or len(unknowns) <= _FEW)
            if _named_alike(name, unknown) or (suspect and _overlap(one, name, other, unknown)):
                raise InputError(
                    f"Is {unknown} in {other.source} the {name} of {one.source}? Each varies in one run and "
                    f"is missing from the other. If so, pass {column_option(unknown, name)}, with a factor "
                    f"if it is a multiple (0.5*{name}). If not, pass {column_option(unknown, 'parameter')}, "
                    f"or choose the parameters with {option('--params', '`params`')}."
                )


def _unmatched(chain: Chain, other: Chain) -> list[str]:
    """What `chain` varies and may be cosmological, and `other` says nothing of."""
    known = {*PARAMETERS, *chain.cosmological}
    return [
        name
        for name in chain.sampled
        if (name in known or not (chain.cosmological or _NUISANCE.fullmatch(plain(name))))
        and name not in (*chain.distinct, *other.fixed, *other.missing)
        and other.find(name) is None
        and np.nanmax(chain.columns[name]) > np.nanmin(chain.columns[name])
    ]


def _named_alike(name: str, unknown: str) -> bool:
    """Whether the names differ only in punctuation, or a known one's spelling is within the other."""
    if name not in PARAMETERS:
        return plain(name) == plain(unknown)
    spellings = (plain(name), *PARAMETERS[name].aliases)
    return any(len(spelling) > 2 and spelling in plain(unknown) for spelling in spellings)


def _overlap(one: Chain, name: str, other: Chain, unknown: str) -> bool:
    """Whether two columns have like values, which the known parameter could take."""
    (mean, sd), (other_mean, other_sd) = _moments(one, name), _moments(other, unknown)
    low, high = PARAMETERS[name].physical_range if name in PARAMETERS else (-np.inf, np.inf)
    near = abs(mean - other_mean) < _APART * np.hypot(sd, other_sd)
    possible = low < other_mean - other_sd and other_mean + other_sd < high
    return bool(near and possible and max(sd, other_sd) < _WIDER * min(sd, other_sd))


def _moments(chain: Chain, name: str) -> tuple[float, float]:
    """A column's weighted mean and standard deviation."""
    finite = np.isfinite(chain.columns[name])
    values, weights = chain.columns[name][finite], chain.weights[finite]
    mean = float(np.average(values, weights=weights))
    return mean, float(np.sqrt(np.average((values - mean) ** 2, weights=weights)))
