"""The time to a study's answer, beside cobaya's MCMC with camb and beside an earlier release.

    python scripts/benchmarks/studies.py fits [--ranks 2] [--steps 30000]
    python scripts/benchmarks/studies.py consistency [--ranks 2]
    python scripts/benchmarks/studies.py grandis2016 [--earlier CHECKOUT]
    python scripts/benchmarks/studies.py raveri2016 [--earlier CHECKOUT]

Each study runs from nothing, as a command. The peer of `fits` is an MCMC with Fast that is given the
posterior's covariance and no burn-in. Its calls of the theory for each effective sample are scaled to the
study's samples, and multiplied by the measured cost of camb. It gives neither ln B nor best fits.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

PROBES = {
    "CMB": [{"class": "cosmogain.probes.Planck2018"}, {"class": "cosmogain.probes.CMBLensing"}],
    "DESI": {"class": "cosmogain.probes.BAO", "dataset": "desi_dr2"},
    "SNe": {"class": "cosmogain.probes.DESDovekie"},
    "SH0ES": {"class": "cosmogain.probes.SH0ES"},
    "DES Y3": {"class": "cosmogain.probes.DESY3"},
}
FITTED = ["CMB", "DESI", "SNe"]
STUDIES: dict[str, dict[str, Any]] = {
    "fits": {"models": ["lcdm", "w0wa"], "probes": {name: PROBES[name] for name in FITTED}, "fits": [FITTED]},
    "consistency": {"probes": PROBES, "consistency": [*PROBES]},
}
EFFECTIVE_SAMPLES = 3000


def run(study: str, out: Path, ranks: int, checkout: Path | None = None) -> tuple[float, dict[str, Any]]:
    """Print a study's wall and CPU time, and return the latter with its results."""
    launcher = ["mpiexec", "-n", str(ranks)] if ranks > 1 else []
    folders = ("plugins", "postprocess", ".ci/typing")
    path = {"PYTHONPATH": os.pathsep.join(str(checkout / name) for name in folders)} if checkout else {}
    command = [*launcher, str(Path(sys.executable).with_name("cosmogain")), "study", study, "--out", str(out)]
    start, before = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=os.environ | path)
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    print(f"{checkout or 'This checkout'}: {time.perf_counter() - start:.0f} s, {cpu:.0f} s of CPU")
    results = json.loads((out / "results.json").read_text(encoding="utf-8"))
    for table, key in (("updates", "bits"), ("pairs", "ln_c"), ("consistency", "ln_c"), ("fits", "ln_b")):
        rows = [row for row in results.get(table, ()) if row.get(f"{key}_err")]
        variances = [row[f"{key}_err"] ** 2 - (row.get(f"{key}_sys_err") or 0) ** 2 for row in rows]
        if variances:
            median, largest = np.sqrt([np.median(variances), max(variances)])
            print(f"    {table}: the sampling error of {key} is {median:.4f}, and {largest:.4f} at most")
    return cpu, results


def peer_seconds(model: str, root: Path, steps: int) -> float:
    """The CPU time that camb would take for the effective samples of the fit whose chain is at `root`."""
    import cobaya

    from cosmogain import load
    from cosmogain.stats import Samples
    from cosmogain.stats.samples.convergence import effective_size
    from cosmogain.study.evaluator import TargetEvaluator
    from cosmogain.study.plan.targets import Targets
    from cosmogain.study.schema import parse_study

    spec = parse_study(STUDIES["fits"])
    info = dict(Targets(spec).in_box(next(m for m in spec.models if m.name == model), FITTED).info)
    evaluator, chain = TargetEvaluator(info), load(root)
    names = list(evaluator.names)
    known = Samples(np.column_stack([chain.column(name) for name in names]), chain.weights)
    params = dict(info["params"])
    for name, mean in zip(names, known.mean.tolist(), strict=True):
        params[name] = {**evaluator.info["params"][name], "ref": mean}
    mcmc = {"covmat": known.cov, "covmat_params": names, "max_samples": steps, "Rminus1_stop": 0, "seed": 0}
    given: Any = info | {"params": params, "sampler": {"mcmc": mcmc}, "timing": True, "debug": 40}
    sampler: Any = cobaya.run(given)[1]
    calls, rows = next(iter(sampler.model.theory.values())).timer.n, sampler.products()["sample"].data
    size = effective_size(Samples(rows[names].to_numpy(), rows["weight"].to_numpy(), lengths=(len(rows),)))

    camb = {"camb": {"path": "global", "extra_args": {"dark_energy_model": "ppf"}}}
    slow, times = TargetEvaluator(info | {"theory": camb}), [time.process_time()]
    for point in known.values[np.argsort(known.weights)[-6:]]:
        assert np.isfinite(slow.log_like(point))
        times.append(time.process_time())
    cost = float(np.median(np.diff(times)))
    print(f"{model}: {calls:,} calls gave {size:.0f} effective samples, and camb takes {cost:.2f} s a call")
    return float(calls * EFFECTIVE_SAMPLES / size * cost)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", choices=[*STUDIES, "grandis2016", "raveri2016"])
    parser.add_argument("--ranks", type=int, default=1)
    parser.add_argument("--steps", type=int, default=30_000, help="that the peer accepts; 0 leaves it out")
    parser.add_argument("--earlier", type=Path, help="a checkout of an earlier release")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, study = Path(scratch), args.work
        if study in STUDIES:
            (file := folder / "study.yaml").write_text(json.dumps(STUDIES[study]), encoding="utf-8")
            study = str(file)
        cpu, results = run(study, folder / "now", args.ranks)
        if args.earlier:
            print(
                f"It took {run(study, folder / 'then', args.ranks, args.earlier)[0] / cpu:.1f} times the CPU."
            )
        if args.work == "fits" and args.steps:
            roots = {row["model"]: folder / "now" / row["chain"] for row in results["fits"]}
            peer = sum(peer_seconds(model, root, args.steps) for model, root in roots.items())
            print(
                f"An MCMC with camb would take {peer / 3600:.0f} CPU hours, {peer / cpu:.0f} times as long."
            )


if __name__ == "__main__":
    main()
