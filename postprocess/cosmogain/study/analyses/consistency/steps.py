"""The statistics of several posteriors, each as `cosmogain concordance` gives it for their saved chains.

Each step takes the box, the prior under the joint posterior, and then the posteriors that it names.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import logsumexp

from cosmogain.chains.chain import Chain
from cosmogain.chains.run_concordance import concordance_of_chains, evidence_finder
from cosmogain.common.results import Measured, Withheld
from cosmogain.posteriors.importance.draws import normalised
from cosmogain.stats import Concordance, mean_error
from cosmogain.stats.divergence.gaussian import LN2
from cosmogain.study.analyses.display import with_caveats_only
from cosmogain.study.analyses.steps.gain import added_gain
from cosmogain.study.analyses.steps.prior_error import log_ratio_at, variants_of
from cosmogain.study.importance.posterior import TargetPosterior
from cosmogain.study.schema import Study
from cosmogain.study.store.chains import in_box

_Given = tuple[*tuple[TargetPosterior, ...], Study]


def all_together(*given: *_Given) -> Concordance:
    """Of each data set's own posterior, and then their joint one."""
    *runs, study = given
    return _concordance(runs, runs[2:], study)


def against_rest(*given: *_Given) -> Concordance:
    """Of the last three: the rest, the one left out, and all."""
    *runs, study = given
    return _concordance(runs, runs[-3:], study)


def among_rest(*given: *_Given) -> Concordance | None:
    """Of the others' own posteriors and that of the rest, which precede the last two. None for only one."""
    *runs, study = given
    return _concordance(runs, runs[2:-2], study) if len(runs) > 6 else None


def bits_added(*given: *_Given) -> Measured | Withheld:
    """The gain from the rest to all, in the cosmological parameters."""
    *runs, study = given
    box, base, *_, rest, alone, joint = runs
    if alone.target.stored:
        return _added_by_stored(base, in_box(rest, base, box), in_box(joint, base, box))
    gain = added_gain(base, rest, joint, study).gain
    if gain.bits is None:
        return Withheld(gain.reason)
    return Measured(gain.bits, gain.bits_err or 0.0, gain.notes, gain.bits_sys_err or 0.0)


def _added_by_stored(base: TargetPosterior, before: Chain, after: Chain) -> Measured:
    """Its likelihood is its density over the box's, and has no nuisance parameters."""
    ln_l, rows = after.log_likelihoods[str(base.target.prior)], after.samples()
    mean, shifts = float(rows.weights @ ln_l), []
    for variant in variants_of(base):
        ln_ratio = log_ratio_at(variant, base, after.columns[variant.parameter])
        if (kept := np.isfinite(ln_ratio)).any():
            ln_weights = np.log(rows.weights[kept]) + ln_ratio[kept]
            shifts.append(normalised(ln_weights) @ (ln_l + ln_ratio)[kept] - logsumexp(ln_weights) - mean)
    systematic = math.hypot(*shifts)
    error = math.hypot(mean_error(rows, ln_l), before.ln_z_err or 0.0, after.ln_z_err or 0.0, systematic)
    nats = mean - (after.ln_z or 0.0) + (before.ln_z or 0.0)
    return Measured(nats, error, systematic=systematic).scaled(1 / LN2)


def _concordance(
    runs: Sequence[TargetPosterior], chosen: Sequence[TargetPosterior], study: Study
) -> Concordance:
    """Of the `chosen` posteriors, in the box."""
    chains, evidence_of = [in_box(run, runs[1], runs[0]) for run in chosen], evidence_finder(seed=study.seed)
    found = concordance_of_chains(chains, evidence_of, shift="if needed", seed=study.seed)
    return with_caveats_only(found.concordance)
