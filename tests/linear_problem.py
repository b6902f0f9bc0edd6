"""Linear Gaussian data sets as a study's probes, with every answer in closed form."""

import math

import numpy as np
import pytest
from scipy.stats import multivariate_normal

BOX = {name: {"prior": {"min": -20, "max": 20}} for name in "xy"}


def linear(value, error, nuisance=None, **coefficients):
    """A measurement, with `nuisance` = (name, σ) of a Gaussian offset."""
    probe = {"class": "toys.Linear", "coefficients": coefficients, "value": value, "error": error}
    if nuisance:
        probe["params"] = {nuisance[0]: {"prior": {"dist": "norm", "loc": 0, "scale": nuisance[1]}}}
        coefficients[nuisance[0]] = 1
    return probe


def agrees(row, key, truth, largest_error):
    assert row[f"{key}_err"] < largest_error
    assert row[key] == pytest.approx(truth, abs=4 * row[f"{key}_err"] + 1e-3)


def whitened(probes):
    """The design in (x, y), the data and their errors, with the offsets marginalised."""
    each = [p for probe in probes for p in (probe if isinstance(probe, list) else [probe])]
    spreads = [[entry["prior"]["scale"] for entry in p.get("params", {}).values()] for p in each]
    errors = np.array([math.hypot(p["error"], *more) for p, more in zip(each, spreads, strict=True)])
    design = np.array([[p["coefficients"].get(name, 0) for name in "xy"] for p in each]) / errors[:, None]
    return design, np.array([p["value"] for p in each]) / errors, errors


def posterior(probes, prior_sd=math.inf):
    design, data, _ = whitened(probes)
    cov = np.linalg.inv(design.T @ design + np.eye(2) / prior_sd**2)
    return cov @ design.T @ data, cov


def ln_z(probes, prior_sd):
    design, data, errors = whitened(probes)
    cov = np.eye(len(data)) + prior_sd**2 * design @ design.T
    return multivariate_normal(cov=cov).logpdf(data) - np.log(errors).sum()


def least_chi2(probes):
    design, data, _ = whitened(probes)
    return float(np.sum((data - design @ np.linalg.lstsq(design, data)[0]) ** 2))
