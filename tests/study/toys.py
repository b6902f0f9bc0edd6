"""Likelihoods with closed-form answers, importable by any rank."""

import os

import numpy as np
from cobaya.likelihood import Likelihood

from cosmogain.probes.gaussian import GaussianData
from cosmogain.probes.gaussian_probe import GaussianProbe


class Linear(GaussianProbe):
    """A measurement of Σ coefficient × parameter."""

    coefficients: dict = {}  # noqa: RUF012
    value: float = 0.0
    error: float = 1.0

    def measurements(self):
        return GaussianData(self.value, self.error**2)

    def get_requirements(self):
        return dict.fromkeys(self.coefficients)

    def predict(self, **params):
        shift = float(os.environ.get("TOY_SHIFT", 0))
        return np.array([shift + sum(c * params[name] for name, c in self.coefficients.items())])


class Calibrated(Likelihood):
    """A stranger's likelihood: H0 plus a nuisance offset is measured to ± 1."""

    params = {"offset": {"prior": {"dist": "norm", "loc": 0, "scale": 1.5}}}  # noqa: RUF012

    def get_requirements(self):
        return {"H0": None}

    def logp(self, H0, offset, **_):
        return -0.5 * (H0 + offset - 73) ** 2


class Ring(Likelihood):
    radius: float = 2.0
    width: float = 0.05

    def get_requirements(self):
        return {"x": None, "y": None}

    def logp(self, x, y, **_):
        return -0.5 * ((np.hypot(x, y) - self.radius) / self.width) ** 2


class Fragile(Linear):
    def predict(self, **params):
        if params["H0"] > 75:
            raise RuntimeError("out of its depth")
        return super().predict(**params)
