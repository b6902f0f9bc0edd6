"""What cobaya's MCMC with camb would spend on a posterior: its calls, times their cost.

camb's model gives the blocks of parameters, their oversampling and the cost of a step in each. The chain then
runs with those blocks and Fast in camb's place. All else favours the peer: it starts at the mean with the
posterior's covariance, has no burn-in, never computes a state twice, and gives neither ln B nor best fits.
"""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

from cosmogain.common.arrays import Array

CAMB = {"camb": {"path": "global", "extra_args": {"dark_energy_model": "ppf"}}}
# cobaya's default.
OVERSAMPLE_POWER = 0.4
TIMED_STEPS = 3


class Peer(NamedTuple):
    """A chain's effective samples, and for each block its calls and the CPU seconds of one with camb."""

    effective_samples: float
    calls: Array
    costs: Array


def measure(info: Mapping[str, Any], root: Path, steps: int) -> Peer:
    """The peer for a cobaya input whose posterior is the chain at `root`, from a chain of `steps` rows."""
    import cobaya
    from cobaya.sampler import get_sampler

    from cosmogain import load
    from cosmogain.stats import Samples
    from cosmogain.stats.samples.convergence import effective_size

    given: Any = {**info, "debug": 40}
    fast: Any = cobaya.get_model(given)
    names, chain = list(fast.parameterization.sampled_params()), load(root)
    known = Samples(np.column_stack([chain.column(name) for name in names]), chain.weights)
    spreads = np.sqrt(np.diag(known.cov))
    fast.prior.set_reference(dict(zip(names, known.mean.tolist(), strict=True)))

    slow: Any = cobaya.get_model(given | {"theory": CAMB})
    slow.prior.set_reference({n: [x, s / 10] for n, x, s in zip(names, known.mean, spreads, strict=True)})
    slow.measure_and_set_speeds(n=1, random_state=np.random.default_rng(0))
    blocks, factors = slow.get_param_blocking_for_sampler(oversample_power=OVERSAMPLE_POWER)
    masks = [np.isin(names, block) for block in blocks]
    costs = _costs(slow, known.mean, [mask * spreads / 100 for mask in masks])

    blocking = [[int(factor), block] for factor, block in zip(factors, blocks, strict=True)]
    options = {"covmat": known.cov, "covmat_params": names, "blocking": blocking, "measure_speeds": False}
    options |= {"max_samples": steps, "Rminus1_stop": 0, "learn_proposal": False, "seed": 0}
    sampler: Any = get_sampler({"mcmc": options}, fast)
    with mock.patch.object(fast, "logposterior", wraps=fast.logposterior) as asked:
        sampler.run()
    points = np.array([call.args[0] for call in asked.call_args_list])
    low, high = fast.prior.bounds().T
    points = points[((low <= points) & (points <= high)).all(axis=1)]
    # A step in one block moves the faster ones too, so it counts for the slowest block that is new.
    states = [len(np.unique(points[:, upto], axis=0)) for upto in np.logical_or.accumulate(masks)]
    rows = sampler.products()["sample"].data
    size = effective_size(Samples(rows[names].to_numpy(), rows["weight"].to_numpy(), lengths=(len(rows),)))
    print(f"{blocking}: {len(points):,} calls gave {size:.0f} effective samples")
    return Peer(size, np.diff(states, prepend=0), costs)


def _costs(model: Any, start: Array, steps: Sequence[Array]) -> Array:
    """The median CPU seconds of each step, slowest first, each taken from the point before it."""
    point, times = start, np.zeros((len(steps), TIMED_STEPS))
    for index in np.ndindex(times.shape):
        point, before = point + steps[index[0]], time.process_time()
        if not np.isfinite(model.logpost(point)):
            raise RuntimeError(f"camb refuses {point}.")
        times[index] = time.process_time() - before
    return np.asarray(np.median(times, axis=1))
