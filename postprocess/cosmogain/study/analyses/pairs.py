"""The rows that rest on a box: a data set's evidence, and whether two data sets agree."""

from dataclasses import asdict
from typing import Any

from cosmogain.chains import Chain
from cosmogain.chains.run_concordance import run_concordance
from cosmogain.study.importance.posterior import TargetPosterior, ln_evidence
from cosmogain.study.schema import Study
from cosmogain.study.store.chains import as_chain


def evidence(box: TargetPosterior, posterior: TargetPosterior, study: Study) -> dict[str, Any]:
    ln_z, error = ln_evidence(box, posterior)
    return {"ln_z": ln_z, "ln_z_err": error, "prior_fraction": box.prior_fraction} | posterior.summary()


def pair(
    box: TargetPosterior, a: TargetPosterior, b: TargetPosterior, joint: TargetPosterior, study: Study
) -> dict[str, Any]:
    """The concordance of two probes, as `cosmogain concordance` gives it for their saved chains."""
    return _concordance([as_chain(run, box) for run in (a, b, joint)], study)


def pair_with_stored(
    box: TargetPosterior, stored: TargetPosterior, b: TargetPosterior, joint: TargetPosterior, study: Study
) -> dict[str, Any]:
    """The same with a stored posterior, whose likelihood is its density over the box's."""
    return _concordance(
        [as_chain(stored, stored, box), as_chain(b, box), as_chain(joint, stored, box)], study
    )


def _concordance(chains: list[Chain], study: Study) -> dict[str, Any]:
    return asdict(run_concordance(*chains, seed=study.seed).concordance)
