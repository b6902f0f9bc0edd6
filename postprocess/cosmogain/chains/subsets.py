"""A stand-in for the run of some of the data sets, from their own runs and the joint run of all."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy.special import logsumexp

from cosmogain.chains.chain import Chain, Prior
from cosmogain.chains.priors.recorded import StoredPrior, distribution, ln_density
from cosmogain.chains.run_evidence import RunEvidence
from cosmogain.common.arrays import Array
from cosmogain.common.results import Measured, Withheld
from cosmogain.stats import mean_error, thresholds
from cosmogain.stats.density.gaussian import Normal
from cosmogain.stats.polynomials import count, gradient, monomials
from cosmogain.stats.samples.convergence import effective_size
from cosmogain.stats.samples.density_slope import systematic_rows

_DRAWS, _FITTED_ROWS = 2**15, 4000
_ROWS_PER_TERM = 5


def from_gaussians(
    kept: Sequence[Chain], dropped: Sequence[Chain], joint: Chain, evidence: RunEvidence | None, seed: int
) -> Chain:
    """The prior times a Gaussian for each `kept` likelihood, or `Withheld` if one is not Gaussian.

    Each is a quadratic fitted to ln L on its own run, and must match ln L on the joint run too.
    """
    _require_gaussian(kept, dropped, joint)
    chain, fits = _bare(kept, dropped, joint), [*map(_Quadratic.of, kept)]
    names = chain.sampled
    priors = {name: chain.priors.get(name, Prior()) for name in names}
    rows = joint.samples(names)
    centre, scale = rows.mean, np.sqrt(np.diag(rows.cov))
    slope, precision = (sum(each) for each in zip(*(f.about(names, centre) for f in fits), strict=True))
    # The proposal takes each prior for the Gaussian with its mean and variance.
    shapes = [distribution(prior) if prior.is_proper else None for prior in priors.values()]
    means, variances = np.array([each.stats("mv") if each else (0, np.inf) for each in shapes], dtype=float).T
    scaled = (precision + np.diag(1 / variances)) * np.outer(scale, scale)
    if not np.linalg.eigvalsh(scaled)[0] > 1e-12:
        raise Withheld("The others leave a parameter free, and its prior has no stated range.")
    cov = np.linalg.inv(scaled) * np.outer(scale, scale)
    proposal = Normal(centre + cov @ (slope + (means - centre) / variances), cov)
    points = proposal.sample(_DRAWS, np.random.default_rng(seed))
    points = points[((rows.bounds[:, 0] <= points) & (points <= rows.bounds[:, 1])).all(axis=1)]
    points = points[StoredPrior(chain, priors).ln_functions(points) > -np.inf]
    columns = dict(zip(names, points.T, strict=True))
    ln_l = np.sum([fit(columns) for fit in fits], axis=0)
    log_weight = ln_l + _ln_prior(chain, columns, normalised=True) - proposal.log_pdf(points)
    weights = np.exp(log_weight - logsumexp(log_weight))
    if not len(weights) or (size := 1 / float(weights @ weights)) < thresholds.LEAST_EFFECTIVE_DRAWS:
        raise Withheld("The prior leaves too little of the Gaussians' product.")
    ln_prior = _ln_prior(chain, columns, normalised=chain.prior_normalised)
    chain = replace(chain, columns=columns, weights=weights, lengths=(len(weights),), kind="independent")
    chain = replace(chain, derived=None if joint.derived is None else frozenset(), burn_in=(0,))
    chain = replace(chain, log_likelihood=ln_l, log_prior=ln_prior, log_posterior=ln_l + ln_prior)
    if not evidence or evidence.ln_z is None or chain.prior_functions != joint.prior_functions:
        return chain
    ln_z = Measured(float(logsumexp(log_weight)) - math.log(_DRAWS), math.sqrt(1 / size - 1 / _DRAWS))
    ln_z -= Measured(evidence.ln_prior_fraction or 0.0, evidence.ln_prior_fraction_err or 0.0)
    return replace(chain, ln_z=ln_z.value, ln_z_err=ln_z.error) if all(shapes) else chain


def by_reweighting(
    kept: Sequence[Chain], dropped: Sequence[Chain], joint: Chain, evidence: RunEvidence | None
) -> Chain:
    """The joint run divided by the `dropped` likelihoods, or `Withheld` if its rows do not reach that far.

    The weights 1 / L have a Pareto tail, whose index is the largest share of the precision that L supplies.
    From one half on they have no variance.
    """
    ln_l = [_in_joint(chain, joint) for chain in dropped]
    if joint.log_likelihood is None or any(each is None for each in ln_l):
        raise Withheld("The joint run has no χ² column for each likelihood, so it cannot be reweighted.")
    removed = np.sum(np.array(ln_l), axis=0)
    ratios = np.exp(removed.min() - removed)
    chain = replace(_bare(kept, dropped, joint), weights=joint.weights * ratios)
    size = min(len(joint), round(effective_size(joint.samples())))
    tail = np.sort(-removed[systematic_rows(joint.weights, size)])[-math.ceil(3 * math.sqrt(size)) :]
    is_heavy = np.mean(tail - tail[0]) > thresholds.MOST_PARETO_INDEX  # Hill's estimate
    if is_heavy or effective_size(chain.samples()) < thresholds.LEAST_EFFECTIVE_DRAWS:
        raise Withheld("Reweighting the joint run would rest on a few of its rows.")
    own = replace(
        joint,
        priors={name: prior for name, prior in joint.priors.items() if name not in chain.priors},
        prior_functions={n: f for n, f in joint.prior_functions.items() if n not in chain.prior_functions},
    )
    if not own.priors.keys() <= joint.columns.keys():
        raise Withheld("The joint run lacks the columns of some nuisance parameters.")
    ln_prior = _ln_prior(own, joint.columns, normalised=joint.prior_normalised)
    chain = replace(
        chain,
        log_likelihood=joint.log_likelihood - removed,
        log_prior=None if joint.log_prior is None else joint.log_prior - ln_prior,
        log_posterior=None if joint.log_posterior is None else joint.log_posterior - removed - ln_prior,
    )
    if not evidence or evidence.ln_z is None or own.prior_functions:
        return chain
    mean = float(np.average(ratios, weights=joint.weights))
    error = math.hypot(evidence.ln_z_err or 0.0, mean_error(joint.samples(), ratios) / mean)
    return replace(chain, ln_z=evidence.ln_z + math.log(mean) - removed.min(), ln_z_err=error)


def _bare(kept: Sequence[Chain], dropped: Sequence[Chain], joint: Chain) -> Chain:
    """The joint chain without the likelihoods, parameters and cuts of `dropped`, and without its ln Z."""
    gone = {name for chain in dropped for name in (*chain.sampled, *chain.missing, *chain.prior_functions)}
    gone -= {name for chain in kept for name in (*chain.names, *chain.missing, *chain.prior_functions)}
    return replace(
        joint,
        source=" + ".join(chain.source for chain in kept),
        columns={name: values for name, values in joint.columns.items() if name not in gone},
        priors={name: prior for name, prior in joint.priors.items() if name not in gone},
        prior_functions={name: text for name, text in joint.prior_functions.items() if name not in gone},
        missing=tuple(name for name in joint.missing if name not in gone),
        likelihoods=tuple(name for chain in kept for name in chain.likelihoods),
        log_likelihoods={},
        surveys=frozenset().union(*(chain.surveys for chain in kept)),
        ln_z=None,
        ln_z_of_whole_box=False,
        ln_prior_fraction=None,
        notes=(),
    )


def _ln_prior(chain: Chain, columns: Mapping[str, Array], *, normalised: bool) -> Array:
    """The chain's prior at these points. If it is not `normalised`, each Gaussian peaks at 1."""
    total = np.zeros(len(next(iter(columns.values()))))
    for name, prior in chain.priors.items():
        if prior.dist == "norm" and not normalised:
            total -= ((columns[name] - prior.args["loc"]) / prior.args["scale"]) ** 2 / 2
        elif prior.is_proper and normalised:
            total += ln_density(prior, columns[name])
    if chain.prior_functions:
        points = np.column_stack([columns[name] for name in chain.priors])
        total += np.nan_to_num(StoredPrior(chain, chain.priors).ln_functions(points), neginf=0)
    return total


def _in_joint(chain: Chain, joint: Chain) -> Array | None:
    """This run's ln L at the joint run's rows, if that has a column for each of its likelihoods."""
    if not chain.likelihoods or not {*chain.likelihoods} <= joint.log_likelihoods.keys():
        return None
    return np.asarray(np.sum([joint.log_likelihoods[name] for name in chain.likelihoods], axis=0))


def _ln_l(chain: Chain) -> Array:
    """ln L at the rows. Under a flat prior the log-posterior stands for it, as in the suspiciousness."""
    flat = all(prior.dist == "uniform" for prior in chain.priors.values())
    values = chain.log_posterior if chain.log_likelihood is None and flat else chain.log_likelihood
    if values is None or chain.missing:
        raise Withheld(f"{chain.source} lacks ln L, or some parameters that it depends on.")
    return values


def _require_gaussian(kept: Sequence[Chain], dropped: Sequence[Chain], joint: Chain) -> None:
    """Compare the quadratics with the joint run's ln L: each on its own if it has columns, else their sum."""
    parts = [([chain], _in_joint(chain, joint)) for chain in kept]
    for chains, ln_l in parts if all(ln_l is not None for _, ln_l in parts) else [([*kept, *dropped], None)]:
        if not all({*chain.sampled} <= {*joint.sampled} for chain in chains):
            raise Withheld("The runs do not sample the same parameters.")
        misses = sum(_Quadratic.of(chain)(joint.columns) for chain in chains)
        _require_small(misses - (_ln_l(joint) if ln_l is None else ln_l), joint.weights)


def _require_small(misses: Array, weights: Array) -> None:
    """Withhold unless a quadratic follows ln L."""
    if not math.sqrt(np.average(misses**2, weights=weights)) < thresholds.MOST_QUADRATIC_MISS:
        raise Withheld("The likelihoods are not Gaussian in the sampled parameters.")


@dataclass(frozen=True, eq=False)
class _Quadratic:
    """A run's ln L as a polynomial of degree two in its standardised parameters."""

    names: tuple[str, ...]
    mean: Array
    scale: Array
    coefficients: Array

    @staticmethod
    @lru_cache(maxsize=32)
    def of(chain: Chain) -> "_Quadratic":
        """Fitted to the run's rows, or `Withheld` if it does not follow them."""
        samples, ln_l = chain.samples(), _ln_l(chain)
        rows = np.unique(systematic_rows(samples.weights, _FITTED_ROWS))
        if len(samples) < len(chain) or len(rows) < _ROWS_PER_TERM * count(samples.dim, 2):
            raise Withheld(f"{chain.source} has too few rows to show whether its likelihood is Gaussian.")
        scale = np.sqrt(np.diag(samples.cov))
        terms = monomials(((samples.values[rows] - samples.mean) / scale).T, 2).T
        coefficients = np.linalg.lstsq(terms, ln_l[rows])[0]
        _require_small(terms @ coefficients - ln_l[rows], np.ones(len(rows)))
        return _Quadratic(samples.names, samples.mean, scale, coefficients)

    def __call__(self, columns: Mapping[str, Array]) -> Array:
        points = np.column_stack([columns[name] for name in self.names])
        return np.asarray(self.coefficients @ monomials(((points - self.mean) / self.scale).T, 2))

    def about(self, names: Sequence[str], centre: Array) -> tuple[Array, Array]:
        """Its gradient at `centre` and minus its Hessian, in these parameters."""
        embed = np.equal.outer(self.names, names) / self.scale[:, None]
        slopes = gradient(self.coefficients, len(self.names), 2)[:, : len(self.names) + 1]
        at = embed @ centre - self.mean / self.scale
        return embed.T @ (slopes @ np.r_[1, at]), -embed.T @ slopes[:, 1:] @ embed
