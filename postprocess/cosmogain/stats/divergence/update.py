"""What every estimator of the gain is given."""

from dataclasses import dataclass
from functools import cached_property

from numpy.typing import ArrayLike

from cosmogain.common.arrays import Array
from cosmogain.common.results import Withheld
from cosmogain.stats.divergence.gaussian import GaussianGain, gaussian_gain, gaussian_replicas
from cosmogain.stats.samples.convergence import effective_size
from cosmogain.stats.samples.jackknife import Moments
from cosmogain.stats.samples.weighted import Samples


@dataclass(frozen=True, eq=False)
class Update:
    """Samples of the same parameters before and after new data. The fields are the arguments of `gain`."""

    prior: Samples
    posterior: Samples
    replicas: Moments
    log_likelihood: tuple[ArrayLike, ArrayLike] | None
    seed: int = 0
    scheme: str = "add"

    @cached_property
    def gaussian(self) -> GaussianGain:
        """The update between Gaussians with the same moments."""
        old, new = self.prior, self.posterior
        return gaussian_gain(old.mean, old.cov, new.mean, new.cov, scheme=self.scheme, names=old.names)

    @cached_property
    def gaussian_replicas(self) -> Array:
        """The jackknife replicas of its D, ⟨D⟩, S and σ(D). They may be withheld."""
        return gaussian_replicas(self.replicas, self.scheme)

    def require_size(self, least: int) -> None:
        """Withhold the gain unless each run is worth this many independent samples."""
        for whose, samples in (("prior", self.prior), ("posterior", self.posterior)):
            if (size := effective_size(samples)) < least:
                raise Withheld(
                    f"The {whose} is worth {size:.0f} independent samples, and the gain in {samples.dim} "
                    f"parameters needs at least {least}. Run for longer, choose fewer parameters, "
                    "or, if the rows are independent draws that were sorted, shuffle them."
                )
