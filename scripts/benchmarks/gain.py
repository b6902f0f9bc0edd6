"""Bias, coverage and speed of the estimators of the relative entropy, on problems where it is known.

    python scripts/benchmarks/gain.py accuracy results.jsonl   # resumes from that file, then prints the table
    python scripts/benchmarks/gain.py table results.jsonl
    python scripts/benchmarks/gain.py speed

Set OMP_NUM_THREADS=1. No estimator is told of any bounds.
"""

import json
import re
import resource
import time
import zlib
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import typer
from gain_problems import PROBLEMS, Pair
from scipy.spatial import KDTree
from targets import Target, metropolis

from cosmogain.common.arrays import Array
from cosmogain.common.results import Measured, Withheld
from cosmogain.stats import Samples, effective_size, fit_density, fit_shapelets, gain
from cosmogain.stats.divergence.from_likelihood import likelihood_gain
from cosmogain.stats.divergence.gaussian import LN2
from cosmogain.stats.divergence.update import Update
from cosmogain.stats.samples.jackknife import moments

ROWS = 20_000
BATCH = 25
PEER_REPEATS = 3
SAMPLINGS = ("independent", "Metropolis")
app = typer.Typer(add_completion=False, help=__doc__)


@cache
def problem(name: str) -> tuple[Pair, float]:
    """The pair, and its relative entropy in bits from 4 million draws, good to 0.002."""
    prior, posterior = pair = PROBLEMS[name]()
    rng = np.random.default_rng(0)
    draws = (posterior.draw(200_000, rng) for _ in range(20))
    return pair, float(np.mean([np.mean(posterior.log_pdf(x) - prior.log_pdf(x)) for x in draws]) / LN2)


def draw(target: Target, sampling: str, rng: np.random.Generator) -> list[Samples]:
    if sampling == "Metropolis":
        return metropolis(target, ROWS, rng, runs=BATCH)
    return [Samples(target.draw(ROWS, rng)) for _ in range(BATCH)]


def shapelet(prior: Samples, posterior: Samples) -> float:
    """The "shapelet" estimator in bits, without the cost of its error."""
    old, new = (fit_shapelets(samples).log_pdf(posterior.values) for samples in (prior, posterior))
    return float(posterior.weights @ (new - old) / LN2)


def nearest_neighbour(prior: Samples, posterior: Samples) -> float:
    """Wang, Kulkarni and Verdú (2009) in bits, on whitened points; chains are thinned until independent."""
    whiten = np.linalg.inv(np.linalg.cholesky(posterior.cov)).T

    def independent(samples: Samples) -> Array:
        n = round(effective_size(samples))
        rows = np.unique(np.searchsorted(np.cumsum(samples.weights), (np.arange(n) + 0.5) / n))
        return np.asarray(samples.values[rows] @ whiten)

    old, new = independent(prior), independent(posterior)
    ratios = KDTree(old).query(new)[0] / KDTree(new).query(new, k=2)[0][:, 1]
    return float(prior.dim * np.log2(ratios).mean() + np.log2(len(old) / (len(new) - 1)))


def run_batch(name: str, sampling: str, batch: int) -> dict[str, Any]:
    pair, truth = problem(name)
    rng = np.random.default_rng([zlib.crc32(f"{name} {sampling}".encode()), batch])
    results = defaultdict(list)
    for repeat, (old, new) in enumerate(zip(*(draw(target, sampling, rng) for target in pair), strict=True)):
        start = time.process_time()
        auto = gain(old, new)
        results["seconds"].append(time.process_time() - start)
        log_ratios = [
            pair[1].log_pdf(samples.values) - pair[0].log_pdf(samples.values) for samples in (old, new)
        ]
        try:
            exact = likelihood_gain(Update(old, new, moments(old, new), (log_ratios[0], log_ratios[1]), 0))
        except Withheld:
            exact = Measured(np.nan, np.nan)
        found = {"auto": auto.bits, "auto_err": auto.bits_err, "gaussian": auto.gaussian_bits}
        found |= {"likelihood": exact.value / LN2, "likelihood_err": exact.error / LN2}
        if batch == 0 and repeat < PEER_REPEATS:
            found |= {"shapelet": shapelet(old, new), "neighbour": nearest_neighbour(old, new)}
        for key, value in found.items():
            results[key].append(np.nan if value is None else value)
    return {"problem": name, "sampling": sampling, "batch": batch, "dim": old.dim, "truth": truth, **results}


def read(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


@app.command()
def accuracy(path: Path, repeats: int = 100, matching: str = "") -> None:
    """Run the repeats that the file does not hold yet, of the problems whose names match a pattern."""
    done = {(record["problem"], record["sampling"], record["batch"]) for record in read(path)}
    for batch in range(repeats // BATCH):
        for name in PROBLEMS:
            for sampling in SAMPLINGS:
                if re.search(matching, name) and (name, sampling, batch) not in done:
                    line = json.dumps(run_batch(name, sampling, batch))
                    with path.open("a") as file:
                        print(line, file=file)
    table(path)


@app.command()
def table(path: Path) -> None:
    """Print the results so far in Markdown; a bias or coverage of `auto` that misses its target is bold."""
    records = read(path)
    for sampling in SAMPLINGS:
        print(f"\n{sampling}\n")
        print("| problem | d | D | repeats | `auto` bias | scatter | covers | seconds ", end="")
        print("| `likelihood` | covers | `gaussian` | `shapelet` | neighbour |\n|---" + "|--:" * 12 + "|")
        for name in PROBLEMS:
            if cell := [r for r in records if (r["problem"], r["sampling"]) == (name, sampling)]:
                print(f"| {name} | " + " | ".join(row(cell)) + " |")


def row(cell: list[dict[str, Any]]) -> list[str]:
    truth = cell[0]["truth"]

    def column(key: str) -> Array:
        return np.concatenate([record.get(key, []) for record in cell])

    def bias(key: str) -> str:
        refused = np.isnan(column(key)).sum()
        return f"{np.nanmean(column(key)) - truth:+.3f}" + (f" ({refused} refused)" if refused else "")

    def coverage(key: str) -> float:
        return float(np.mean(np.abs(column(key) - truth) < column(f"{key}_err")))

    unbiased = abs(np.nanmean(column("auto")) - truth) < max(0.03, 0.01 * truth)
    covers = f"{coverage('auto'):.0%}"
    return [
        str(cell[0]["dim"]),
        f"{truth:.2f}",
        str(len(column("auto"))),
        bias("auto") if unbiased else f"**{bias('auto')}**",
        f"{np.nanstd(column('auto'), ddof=1):.3f}",
        covers if 0.55 <= coverage("auto") <= 0.8 else f"**{covers}**",
        f"{column('seconds').mean():.2f}",
        bias("likelihood"),
        f"{coverage('likelihood'):.0%}",
        *(bias(key) for key in ("gaussian", "shapelet", "neighbour")),
    ]


@app.command()
def speed() -> None:
    """CPU time of what benchmarks/commands.py leaves out, and the peak memory so far."""
    rng = np.random.default_rng(1)

    def timed(label: str, call: Any, *args: Any, **options: Any) -> Any:
        start = time.process_time()
        result = call(*args, **options)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(f"| {label} | {time.process_time() - start:.2f} s | {peak:.2f} GB |", flush=True)
        return result

    old, new = (Samples(target.draw(ROWS, rng)) for target in PROBLEMS["Curved, rotated"]())
    timed("nearest neighbour, curved, 20,000 × 6", nearest_neighbour, old, new)
    density = fit_density(new)
    timed(
        "10,000 calls of `log_pdf` for one point", lambda: [density.log_pdf(x) for x in new.values[:10_000]]
    )
    large = [rng.standard_normal((10**6, 100)) for _ in range(2)]
    large[1][:, :3] *= 0.5
    for table_ in large:
        table_[:, 1] += 0.5 * table_[:, 0] ** 2
    for count in (6, 30):
        timed(
            f"`auto`, {count} of the columns of 10⁶ × 100",
            gain,
            *large,
            params=[f"x{i}" for i in range(count)],
        )
    for table_ in large:
        table_[:, 1] -= 0.5 * table_[:, 0] ** 2
    timed("`auto`, all of 10⁶ × 100, Gaussian", gain, *large)


if __name__ == "__main__":
    app()
