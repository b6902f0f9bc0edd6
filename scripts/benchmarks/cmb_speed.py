"""The CPU time of the CMB spectra from Fast and from camb.

    python scripts/benchmarks/cmb_speed.py [--without-camb]

Each is timed through `model.loglike`, with every parameter changing and a likelihood that only fetches them.
"""

import sys
import time
from typing import Any

import numpy as np
from cobaya import get_model

LCDM = {"ombh2": 0.0224, "omch2": 0.12, "H0": 67.5, "tau": 0.055, "As": 2.1e-9, "ns": 0.965}
EXTENDED = LCDM | {"w": -0.9, "wa": -0.3, "omk": -0.002, "mnu": 0.1, "nnu": 3.1}


def fetch(_self: Any) -> float:
    _self.provider.get_Cl(ell_factor=True)
    return 0.0


def seconds(theory: dict[str, Any], centre: dict[str, float], lmax: int, calls: int) -> float:
    """The median of so many calls."""
    likelihood = {"external": fetch, "requires": {"Cl": dict.fromkeys(("tt", "te", "ee", "pp"), lmax)}}
    params = {name: {"prior": {"min": -1e3, "max": 1e3}} for name in centre}
    model = get_model({"theory": theory, "likelihood": {"fetch": likelihood}, "params": params, "debug": 40})
    times = []
    for change in np.random.default_rng(0).normal(1, 1e-3, (calls, len(centre))):
        start = time.process_time()
        model.loglike(change * list(centre.values()))
        times.append(time.process_time() - start)
    return float(np.median(times))


def main(*, with_camb: bool) -> None:
    for lmax, extra_args in ((2508, {}), (8501, {"lmax": 9000, "lens_potential_accuracy": 8})):
        ours = [seconds({"cosmogain.theory.Fast": None}, centre, lmax, 300) for centre in (LCDM, EXTENDED)]
        print(f"ℓ ≤ {lmax}: Fast {1e3 * ours[0]:.2f} ms in ΛCDM, {1e3 * ours[1]:.2f} ms with every extension")
        if with_camb:
            theirs = seconds({"camb": {"path": "global", "extra_args": extra_args}}, LCDM, lmax, 3)
            print(f"    camb {theirs:.2f} s in ΛCDM, which is {theirs / ours[0]:.0f} times as long")


if __name__ == "__main__":
    main(with_camb="--without-camb" not in sys.argv)
