"""The time to a study's answer, beside cobaya's MCMC with camb and beside an earlier release.

    python scripts/benchmarks/studies.py [STUDY ...] [--ranks 2]
    python scripts/benchmarks/studies.py grandis2016 raveri2016 --ranks 1 --earlier CHECKOUT
    python scripts/benchmarks/studies.py fits --steps 30000

Each study runs from nothing, as a command. With --steps, the peer of `fits` is an MCMC with Fast that is
given the posterior's covariance and no burn-in. Its calls of the theory for each effective sample are
scaled to the study's samples, and multiplied by the measured cost of camb. It gives neither ln B nor best
fits.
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
from typing import Any, NamedTuple

import numpy as np
import scaling

sys.path.append(str(Path(__file__).parents[1]))
from doc_tables import write_table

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
BUILT_IN = ("quickstart", "grandis2016", "raveri2016", "today")
EFFECTIVE_SAMPLES = 3000


class Timed(NamedTuple):
    """A finished study's folder, its wall and CPU seconds, and its results."""

    folder: Path
    wall: float
    cpu: float
    results: dict[str, Any]

    @property
    def error(self) -> str:
        """The median sampling error of the first kind of number that it has."""
        for table, key, label in (
            ("updates", "bits", "D"),
            ("pairs", "ln_c", "ln C"),
            ("consistency", "ln_c", "ln C"),
            ("fits", "ln_b", "ln B"),
        ):
            rows = [row for row in self.results.get(table, ()) if row.get(f"{key}_err")]
            if variances := [row[f"{key}_err"] ** 2 - (row.get(f"{key}_sys_err") or 0) ** 2 for row in rows]:
                return f"{np.sqrt(np.median(variances)):.3f} in {label}"
        return ""


def run(study: str, out: Path, ranks: int, checkout: Path | None = None) -> Timed:
    if study in STUDIES:
        (file := out.with_suffix(".yaml")).write_text(json.dumps(STUDIES[study]), encoding="utf-8")
        study = str(file)
    launcher = ["mpiexec", "-n", str(ranks)] if ranks > 1 else []
    folders = ("plugins", "postprocess", ".ci/typing")
    path = {"PYTHONPATH": os.pathsep.join(str(checkout / name) for name in folders)} if checkout else {}
    command = [*launcher, str(Path(sys.executable).with_name("cosmogain")), "study", study, "--out", str(out)]
    start, before = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=os.environ | path)
    wall, cpu = time.perf_counter() - start, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return Timed(out, wall, cpu, json.loads((out / "results.json").read_text(encoding="utf-8")))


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
    # cobaya cannot print the timing of `one`, and every parameter is used without it.
    given["likelihood"] = {name: options for name, options in info["likelihood"].items() if name != "one"}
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
    parser.add_argument("studies", nargs="*", default=[*STUDIES, *BUILT_IN])
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--steps", type=int, help="that the peer of `fits` accepts")
    parser.add_argument("--earlier", type=Path, help="a checkout of an earlier release")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        runs = {name: run(name, Path(scratch, name), args.ranks) for name in args.studies}
        if args.earlier:
            rows = []
            for name, now in runs.items():
                then = run(name, Path(scratch, f"{name}-earlier"), args.ranks, args.earlier)
                rows.append(
                    [f"`{name}`", f"{now.cpu:.0f} ({then.cpu:.0f})", f"{now.error} ({then.error.split()[0]})"]
                )
            write_table("studies-earlier", ["study", "CPU, s (earlier)", "sampling error (earlier)"], rows)
        elif args.steps:
            fits = runs["fits"]
            roots = {row["model"]: fits.folder / row["chain"] for row in fits.results["fits"]}
            peer = sum(peer_seconds(model, root, args.steps) for model, root in roots.items())
            cells = f"{fits.cpu:.0f}", f"{peer / 3600:.0f}", f"{peer / fits.cpu:,.0f}"
            write_table("fits-peer", ["`fits`, CPU s", "MCMC with `camb`, CPU hours", "speed-up"], [cells])
        else:
            rows = []
            for name, now in runs.items():
                seconds = now.wall, now.cpu, scaling.seconds(scaling.rounds_of(now.folder), 64)
                rows.append([f"`{name}`", now.error, *(f"{each:.0f}" for each in seconds)])
            write_table(
                "studies", ["study", "sampling error", "wall time, s", "CPU time, s", "64 ranks"], rows
            )


if __name__ == "__main__":
    main()
