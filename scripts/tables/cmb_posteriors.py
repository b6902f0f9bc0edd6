"""Compute the WMAP9 and Planck 2015 posteriors in three models, check them, and write data/posteriors.npz.

    [mpiexec -n 8] python scripts/tables/cmb_posteriors.py CACHE

Each CAMB run and each finished posterior is kept in the folder CACHE, and a second start goes on from there.
After a change to a likelihood or to the method, delete CACHE/posteriors. docs/accuracy-cmb.md has the method.
"""

import argparse
import json
import logging
import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar

import camb
import numpy as np
from cobaya import mpi
from threadpoolctl import threadpool_limits

sys.path.append(str(Path(__file__).parents[1]))
from cmb_checks import HELD_OUT, check
from cmb_runs import PLANCK, WMAP, design, spectra
from cmb_slices import BOUNDS, Analysis
from cmb_surrogate import PlanckLikelihood, SurrogateLikelihood, WMAPLikelihood

from cosmogain.common.files import atomic, write_text
from cosmogain.data import load_figures
from cosmogain.posteriors.stored import COMPUTED, FORMAT, STORED_MODELS
from cosmogain.stats.density.gaussian import Normal

Job = TypeVar("Job")
Record = dict[str, Any]

_PLANCK_LOW_L = "with two TT bins and a Gaussian on τ below ℓ = 30"
SOURCES: dict[str, tuple[Callable[[Path], SurrogateLikelihood], str]] = {
    "wmap9": (WMAPLikelihood, "the diagonal WMAP9 likelihood with a Gaussian on τ"),
    "planck2015": (partial(PlanckLikelihood, choice="TTTEEE"), f"plik_lite TT, TE, EE {_PLANCK_LOW_L}"),
    "planck2015_tt": (partial(PlanckLikelihood, choice="TT"), f"plik_lite TT {_PLANCK_LOW_L}"),
}
METHOD = (
    "Lensed spectra (Takahashi's Halofit where lensing is non-linear) are polynomials fitted to CAMB. The "
    "posterior is importance sampled, with the nuisance parameter integrated out, and stored as a Gaussian "
    "(lcdm) or as conditional Gaussians along the geometric degeneracy. See docs/accuracy-cmb.md."
)


@cache
def likelihood(folder: Path, source: str) -> SurrogateLikelihood:
    return SOURCES[source][0](folder)


def compute(folder: Path, source: str, model: str) -> None:
    path = folder / "posteriors" / f"{source}.{model}.json"
    if path.exists():
        return
    analysis = Analysis(likelihood(folder, source), model, flat_in_theta=source != "wmap9")
    if model == "lcdm":
        samples = analysis.flat_samples()
        normal = Normal(samples.mean, samples.cov)
        arrays, checks = asdict(normal), check(analysis, normal)
    else:
        ridge = analysis.ridge()
        arrays, checks = asdict(ridge), check(analysis, ridge)
    cuts = (
        f"{low:g} < {name} < {high:g}" for name, (low, high) in BOUNDS.items() if name in analysis.variables
    )
    record = {
        "variables": analysis.variables,
        "approximation": f"a {'Gaussian' if model == 'lcdm' else 'density'} fitted to the posterior of "
        + SOURCES[source][1],
        "priors": f"flat in {'θ' if analysis.flat_in_theta else 'H0'} and {', '.join(cuts)}",
        "experiment": asdict(analysis.likelihood.experiment),
        "checks": checks,
        "arrays": {name: value.tolist() for name, value in arrays.items() if isinstance(value, np.ndarray)},
    }
    write_text(path, json.dumps(record))


def share_out(work: Callable[[Job], object], jobs: Sequence[Job]) -> None:
    for job in jobs[mpi.rank() :: mpi.size()]:
        work(job)
    mpi.sync_processes()


def write(records: dict[tuple[str, str], Record], target: Path) -> None:
    """Where a flat posterior is published, ours is only a check, and its record is all that is kept."""
    arrays: dict[str, Any] = {}
    for (source, model), record in records.items():
        tables = record.pop("arrays")
        if model != "lcdm" or "mean" not in load_figures("posteriors")[source]:
            arrays |= {f"{source}.{model}.{name}": np.array(table) for name, table in tables.items()}
    posteriors = {".".join(key): record for key, record in records.items()}
    contents = {"format": FORMAT, "method": METHOD, "camb": camb.__version__, "posteriors": posteriors}
    with atomic(target) as scratch:
        np.savez_compressed(scratch, contents=json.dumps(contents), **arrays)


def report(source: str, model: str, checks: Record) -> None:
    print(f"\n{source} in {model}: {checks['divergence_bits']:.4f} bits from the likelihood's own posterior")
    print(
        "  ln L, surrogate − CAMB: mean {mean:+.3f}, scatter {scatter:.3f}, worst {worst:.3f}, "
        "with BAO less without {tail:+.3f}".format(**checks["ln_l"])
    )
    published = load_figures("posteriors")[source] if model == "lcdm" else {}
    for name, (mean, sd) in checks["moments"].items():
        line = (
            f"  {name:6} {mean:.5g} ± {sd:.3g} (flat in θ: ± {checks['moments_flat_in_theta'][name][1]:.3g})"
        )
        if "mean" in published:
            their_mean, their_sd = (published[key][published["params"].index(name)] for key in ("mean", "sd"))
            line += f"; from published {(mean - their_mean) / their_sd:+.2f}σ, width {sd / their_sd - 1:+.1%}"
        print(line)
    for probe, gains in checks["gain_bits"].items():
        print(f"  + {probe}, bits:", ", ".join(f"{name} {bits:.3f}" for name, bits in gains.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cache", type=Path)
    folder = parser.parse_args().cache
    logging.disable(logging.INFO)
    threadpool_limits(1)
    share_out(lambda run: spectra(folder, *run), [(e, point) for e in (WMAP, PLANCK) for point in design(e)])
    keys = [(source, model) for source in SOURCES for model in STORED_MODELS]
    share_out(lambda key: compute(folder, *key), keys)
    records = {key: json.loads((folder / "posteriors" / f"{'.'.join(key)}.json").read_text()) for key in keys}
    held_out = {key: record["checks"].pop("held_out") for key, record in records.items()}
    runs = [(likelihood(folder, key[0]).experiment, point) for key in keys for point in held_out[key]]
    share_out(lambda run: spectra(folder, *run), runs)
    if mpi.is_main_process():
        for key, points in held_out.items():
            surrogate = likelihood(folder, key[0])
            errors = surrogate(points) - surrogate.exact(points)
            checks = records[key]["checks"]
            checks["ln_l"] = {
                "mean": errors.mean(),
                "scatter": errors.std(ddof=1),
                "worst": abs(errors).max(),
                "tail": errors[HELD_OUT:].mean() - errors[:HELD_OUT].mean(),
            }
            report(*key, checks)
        write(records, COMPUTED)


if __name__ == "__main__":
    main()
