"""S8 from DESY3 and KiDS1000, each under its collaboration's cosmological priors, with mnu = 0.06 eV.

python scripts/validation/accuracy_shear.py [DESY3] [KiDS1000]
"""

import os
import sys
import time
from typing import Any

os.environ["OMP_NUM_THREADS"] = "1"

import numpy as np
from cobaya import run


def flat(low: float, high: float, start: float, **more: Any) -> dict[str, Any]:
    step = (high - low) / 100
    reference = {"dist": "norm", "loc": start, "scale": step}
    return {"prior": {"min": low, "max": high}, "ref": reference, "proposal": step, **more}


PRIORS: dict[str, dict[str, Any]] = {
    "DESY3": {
        "ln_matter": flat(np.log(0.1), np.log(0.9), np.log(0.3), drop=True),
        "ln_amplitude": flat(np.log(0.5), np.log(5), np.log(2), drop=True),
        "baryons": flat(0.03, 0.07, 0.048, drop=True),
        "H0": flat(55, 91, 69),
        "ns": flat(0.87, 1.07, 0.97),
        "As": "lambda ln_amplitude: 1e-9 * np.exp(ln_amplitude)",
        "ombh2": "lambda baryons, H0: baryons * (H0 / 100)**2",
        "omch2": "lambda ln_matter, baryons, H0: (np.exp(ln_matter) - baryons) * (H0 / 100)**2 - 0.000645",
        "omegam": None,
        "sigma8": None,
        "S8": {"derived": "lambda sigma8, omegam: sigma8 * (omegam / 0.3)**0.5"},
    },
    "KiDS1000": {
        "S8": flat(0.1, 1.3, 0.8, drop=True),
        "omch2": flat(0.051, 0.255, 0.12),
        "ombh2": flat(0.019, 0.026, 0.022),
        "H0": flat(64, 82, 70),
        "ns": flat(0.84, 1.1, 0.96),
        "sigma8": "lambda S8, omch2, ombh2, H0: S8 * (0.3 / (omch2 + ombh2 + 0.000645))**0.5 * H0 / 100",
        "omegam": None,
    },
}
# DES's priors are flat in Ω_m and A_s. Their logarithms, in which the posterior is straight, are sampled.
JACOBIANS = {"DESY3": {"jacobian": "lambda ln_matter, ln_amplitude: ln_matter + ln_amplitude"}}


def main(probe: str) -> None:
    begun = time.process_time()
    _, sampler = run(
        {
            "theory": {"cosmogain.theory.Fast": None},
            "likelihood": {f"cosmogain.probes.{probe}": None},
            "params": PRIORS[probe],
            "prior": JACOBIANS.get(probe, {}),
            "sampler": {"mcmc": {"seed": 1, "Rminus1_stop": 0, "max_samples": 30_000, "oversample_power": 0}},
            "debug": 30,
        }
    )
    samples = sampler.samples(skip_samples=0.3, to_getdist=True)
    names = ("S8", "omegam", f"{probe}_A_IA")
    found = ", ".join(f"{name} = {samples.mean(name):.4f} ± {samples.std(name):.4f}" for name in names)
    print(
        f"{probe}: {found}; least χ² {samples['chi2'].min():.1f}; "
        f"{samples.getEffectiveSamples(samples.index['S8']):.0f} effective samples of S8 "
        f"in {time.process_time() - begun:.0f} s"
    )


if __name__ == "__main__":
    for name in sys.argv[1:] or PRIORS:
        main(name)
