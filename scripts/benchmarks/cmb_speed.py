"""The CPU time of today's CMB likelihoods with Fast and with camb.

    python scripts/benchmarks/cmb_speed.py [--without-camb]

Each is timed through `model.loglike`, with every parameter changing.
"""

import resource
import sys
import time
from typing import Any

import numpy as np
from cobaya import get_model

LCDM = {"ombh2": 0.0224, "omch2": 0.12, "H0": 67.5, "tau": 0.055, "As": 2.1e-9, "ns": 0.965}
EXTENDED = LCDM | {"w": -0.9, "wa": -0.3, "omk": -0.002, "mnu": 0.1, "nnu": 3.1}
# The probes, and camb's settings for them.
RUNS: list[tuple[dict[str, Any], dict[str, int]]] = [
    ({"Planck2018": None, "CMBLensing": None}, {}),
    (
        {"Planck2018": None, "ACTDR6": None, "CMBLensing": {"dataset": "act_planck"}},
        {"lmax": 9000, "lens_potential_accuracy": 8},
    ),
]


def seconds(theory: dict[str, Any], probes: dict[str, Any], centre: dict[str, float], calls: int) -> Any:
    """The median of so many calls, and the process's CPU time at the end of the first."""
    likelihood = {f"cosmogain.probes.{name}": options for name, options in probes.items()}
    params = {name: {"prior": {"min": -1e3, "max": 1e3}} for name in centre}
    model = get_model({"theory": theory, "likelihood": likelihood, "params": params, "debug": 40})
    point = [centre.get(name, 1.0) for name in model.parameterization.sampled_params()]
    times = [time.process_time()]
    for change in np.random.default_rng(0).normal(1, 1e-3, (calls, len(point))):
        assert np.isfinite(model.loglike(change * point, return_derived=False))
        times.append(time.process_time())
    return float(np.median(np.diff(times))), times[1]


def main(*, with_camb: bool) -> None:
    fast = {"cosmogain.theory.Fast": None}
    found = [[seconds(fast, probes, centre, 300) for centre in (LCDM, EXTENDED)] for probes, _ in RUNS]
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"Fast: {found[0][0][1]:.1f} s from Python's start to the first value, and {memory:.0f} MB at most")
    for (probes, extra_args), ((flat, _), (extended, _)) in zip(RUNS, found, strict=True):
        print(
            f"{', '.join(probes)}: {1e3 * flat:.2f} ms in ΛCDM, {1e3 * extended:.2f} ms with every extension"
        )
        if with_camb:
            theirs = seconds({"camb": {"path": "global", "extra_args": extra_args}}, probes, LCDM, 3)[0]
            print(f"    camb {theirs:.2f} s in ΛCDM, which is {theirs / flat:.0f} times as long")


if __name__ == "__main__":
    main(with_camb="--without-camb" not in sys.argv)
