"""Fit the inputs in yaml_runs/ that use the CMB likelihoods, and write the first proposal of each.

The proposal is the inverse of the Fisher matrix at the best fit: JᵀJ for the slopes J of the whitened residuals,
plus 1 / variance of each prior. Run it as `python scripts/cmb_proposals.py [NAME ...]`; it takes seconds for each.
"""

import sys
from pathlib import Path

import numpy as np
from cobaya import get_model
from cobaya.model import Model
from cobaya.yaml import yaml_load_file
from scipy.optimize import minimize

from cosmogain.common.arrays import Array
from cosmogain.probes.fiducial import centre

FOLDER = Path(__file__).parents[1] / "yaml_runs"


def fisher_covariance(model: Model, point: Array) -> Array:
    def residual(at: Array) -> Array:
        model.loglike(at, cached=False)
        return np.concatenate([probe.last_residual for probe in model.likelihood.values()])

    steps = 0.3 * np.array(
        [param["proposal"] for param in model.parameterization.sampled_params_info().values()]
    )
    slopes = (np.array([residual(point + step) for step in np.diag(steps)]) - residual(point)) / steps[
        :, None
    ]
    return np.linalg.inv(slopes @ slopes.T + np.diag([1 / prior.var() for prior in model.prior.pdf]))


def best_fit(model: Model) -> Array:
    start = np.array(centre(model))
    factor = np.linalg.cholesky(fisher_covariance(model, start))

    def cost(whitened: Array) -> float:
        return min(-float(model.logpost(start + factor @ whitened)), 1e6)

    # Steps of 0.02σ average over the corners of the low-ℓ table.
    found = minimize(cost, np.zeros(start.size), method="SLSQP", options={"eps": 0.02, "ftol": 1e-3})
    return np.asarray(start + factor @ found.x)


def write_proposal(name: str) -> None:
    info = yaml_load_file(str(FOLDER / f"{name}.yaml"))
    model = get_model({key: value for key, value in info.items() if key not in ("sampler", "output")})
    point = best_fit(model)
    names, covariance = list(model.parameterization.sampled_params()), fisher_covariance(model, point)
    rows = "".join(f"    - [{', '.join(f'{value:.4e}' for value in row)}]\n" for row in covariance)
    (FOLDER / f"blocks/proposal_{name}.yaml").write_text(
        f"# Written by scripts/cmb_proposals.py.\nmcmc:\n  covmat_params: [{', '.join(names)}]\n  covmat:\n{rows}"
    )
    result = model.logposterior(point, as_dict=True)
    print(
        f"{name}: -2 ln L = {-2 * sum(result['loglikes'].values()):.2f}, H0 = {result['derived']['H0']:.2f}"
    )
    for param, value, variance in zip(names, point, np.diag(covariance), strict=True):
        print(f"  {param} = {value:.5g} ± {variance**0.5:.2g}")


if __name__ == "__main__":
    written = sorted(path.stem.removeprefix("proposal_") for path in FOLDER.glob("blocks/proposal_*.yaml"))
    for chosen in sys.argv[1:] or written:
        write_proposal(chosen)
