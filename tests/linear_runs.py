"""Gaussian data sets whose evidences are known, and the files that cobaya would write for them."""

import numpy as np
import yaml
from scipy.stats import multivariate_normal, norm

from cosmogain.stats import Run, Samples

HALF_WIDTH = 10.0
DATA = {
    "a": multivariate_normal([0.5, 0.0], [[1.0, 0.3], [0.3, 0.5]]),
    "b": multivariate_normal([-1.0, 1.5], [[0.6, -0.2], [-0.2, 0.8]]),
}
DIFFERENCE = multivariate_normal(DATA["a"].mean - DATA["b"].mean, DATA["a"].cov + DATA["b"].cov)
LN_VOLUME = 2 * np.log(2 * HALF_WIDTH)
LN_C = DIFFERENCE.logpdf([0, 0]) + LN_VOLUME
CHI2 = DIFFERENCE.mean @ np.linalg.solve(DIFFERENCE.cov, DIFFERENCE.mean)


def draw(names, rows, seed):
    precisions = [np.linalg.inv(DATA[name].cov) for name in names]
    cov = np.linalg.inv(sum(precisions))
    mean = cov @ sum(precision @ DATA[name].mean for precision, name in zip(precisions, names, strict=True))
    return np.random.default_rng(seed).multivariate_normal(mean, cov, rows)


def run(names, rows=20_000, seed=0):
    points = draw(names, rows, [seed, *map(ord, names)])
    ln_z = -LN_VOLUME + (DIFFERENCE.logpdf([0, 0]) if len(names) == 2 else 0)
    return Run(Samples(points), sum(DATA[name].logpdf(points) for name in names), ln_z, 0.01)


def write_run(folder, names, *, cut=None, half_width=HALF_WIDTH, calibrated=False, edit=None):
    """`cut` is a `prior:` function's text. `calibrated` gives data set a a Gaussian nuisance prior."""
    rows = 5000
    points = draw(names, rows, list(map(ord, names)))
    columns = {"x": points[:, 0], "y": points[:, 1]}
    params = {name: {"prior": {"min": -half_width, "max": half_width}} for name in columns}
    ln_prior = np.full(rows, -2 * np.log(2 * half_width))
    if calibrated and "a" in names:
        columns["gain"] = np.random.default_rng(len(names)).normal(1, 0.1, rows)
        params["gain"] = {"prior": {"dist": "norm", "loc": 1, "scale": 0.1}}
        ln_prior += norm.logpdf(columns["gain"], 1, 0.1)
    info = {"params": params, "likelihood": {name: {} for name in names}, "sampler": {"mcmc": {}}}
    ln_cut = np.zeros(rows)
    if cut:
        info["prior"] = {"cut": cut}
        function = eval(cut, {"np": np})
        ln_cut = np.array([function(*point) for point in points], dtype=float)
    chi2 = {f"chi2__{name}": -2 * DATA[name].logpdf(points) for name in names}
    total, ln_prior = sum(chi2.values()), ln_prior + ln_cut
    table = {"weight": np.ones(rows), "minuslogpost": total / 2 - ln_prior, **columns}
    table |= {"minuslogprior": -ln_prior, "chi2": total, **chi2}
    root = folder / names
    np.savetxt(
        f"{root}.1.txt",
        np.column_stack(list(table.values()))[ln_cut > -np.inf],
        "%.8g",
        header=" ".join(table),
    )
    if edit:
        edit(info)
    (folder / f"{names}.updated.yaml").write_text(yaml.safe_dump(info, sort_keys=False))
    return str(root)
