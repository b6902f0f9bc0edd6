"""An update's surprise from mock data, with no Gaussian assumption about the posteriors."""

from dataclasses import dataclass
from typing import final

import numpy as np

from cosmogain.common.results import Withheld
from cosmogain.posteriors.importance.space import Space
from cosmogain.stats import MockSurprise, mock_surprise
from cosmogain.stats.marginal_likelihood.support import cut_prior
from cosmogain.stats.predictive.nuisance import NotLinear
from cosmogain.stats.predictive.span import Span
from cosmogain.study.analyses.steps.gain import compared, nuisance_in
from cosmogain.study.importance.posterior import TargetPosterior
from cosmogain.study.schema import Study


@final
@dataclass(frozen=True)
class Mocks(MockSurprise):
    """The surprise from mock data, and what is approximate about those."""

    approximation: str | None = None


def mock_data_surprise(
    prior: TargetPosterior, posterior: TargetPosterior, study: Study
) -> Mocks | Withheld | None:
    """The rank of the observed D among those of mocks drawn from the prior. None without residuals."""
    draws, evaluator, stored = posterior.draws, posterior.evaluator, posterior.target.stored
    assert stored is not None
    inside, span = np.isfinite(draws.log_weight()), Span()
    residuals, approximations = draws.evaluated.residuals[inside], [*evaluator.residual_approximations]
    if not residuals.size:
        if not evaluator(draws.params[inside][:1], span).residuals.size:
            return None
        # They were too long to keep.
        residuals = evaluator(draws.params[inside], span).residuals
    marginalised: list[str] = []
    if nuisance := nuisance_in(posterior, compared(prior, posterior, study)):
        if shared := [name for name in nuisance if name in prior.evaluator.names]:
            return Withheld(f"Mock data cannot leave out {shared[0]}, which the probe measures.")
        try:
            residuals = evaluator.without_nuisance(nuisance, draws.params[inside], residuals, span)
            approximations.append(f"The mock data take {', '.join(nuisance)} as Gaussian errors.")
        except NotLinear:
            marginalised = nuisance
            approximations.append(f"Each mock marginalises {', '.join(nuisance)} about its own best fit.")
        except Withheld as refusal:
            return Withheld(f"There are no mock data. {refusal}")

    space, whole = Space(stored, prior.evaluator.priors), Space(stored, evaluator.priors)
    points = draws.points[:, [whole.names.index(name) for name in space.names]]
    of_prior = len(draws.stages[0].points)
    result = mock_surprise(
        residuals,
        draws.log_prior_weight[inside],
        # The observed D is found as the mocks' are, so the p-value holds for approximate residuals too.
        data=np.zeros(residuals.shape[1]),
        points=np.hstack([points, draws.params[:, [*map(evaluator.names.index, marginalised)]]])[inside],
        nuisance=[evaluator.priors[name] for name in marginalised],
        log_prior=cut_prior(space.log_pdf, points[:of_prior], inside[:of_prior]),
        seed=study.seed,
    )
    return Mocks(**vars(result), approximation=" ".join(approximations) or None)
