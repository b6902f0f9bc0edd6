"""Likelihoods with closed-form answers, importable by any rank."""

import os

import numpy as np
from cobaya.likelihood import Likelihood
from cobaya.theory import Theory

from cosmogain.probes.gaussian import GaussianData
from cosmogain.probes.gaussian_probe import GaussianProbe


class ToyCMB(Likelihood):
    """A Gaussian about Planck's point, in which `shifted` = `centre` ± 0.03 moves omch2 a tenth as far."""

    shifted: str = "omk"
    centre: float = -0.07  # far from where H0 reaches 100
    MEAN = np.array([1.0409, 0.0224, 0.12, 3.04, 0.965, 0.055, 0])
    SD = np.array([3e-4, 1.5e-4, 1e-3, 0.015, 0.004, 0.007, 0.03])

    def get_requirements(self):
        return dict.fromkeys(("H0", "cosmomc_theta", "ombh2", "omch2", "As", "ns", "tau", self.shifted))

    def logp(self, cosmomc_theta, ombh2, omch2, As, ns, tau, **others):
        extra = others[self.shifted] - self.centre
        point = [100 * cosmomc_theta, ombh2, omch2 - 0.1 * extra, np.log(1e10 * As), ns, tau, extra]
        return -0.5 * np.sum(((point - self.MEAN) / self.SD) ** 2)


class ToyCMBOfP(ToyCMB):
    shifted: str = "p"
    centre: float = 0.02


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


class Emergent(Theory):
    """A stranger's theory of H(z), in which dark energy goes as (1 + z)^Delta."""

    params = {"H0": None, "ombh2": None, "omch2": None, "Delta": None}  # noqa: RUF012

    def calculate(self, state, want_derived=True, **params):
        state["derived"] = {"omegam": (params["ombh2"] + params["omch2"]) / (params["H0"] / 100) ** 2}

    def get_can_provide_params(self):
        return ["omegam"]

    def get_Hubble(self, z, units="km/s/Mpc"):
        params, omegam, x = self.current_state["params"], self.get_param("omegam"), 1 + np.asarray(z)
        rate = params["H0"] * np.sqrt(omegam * x**3 + (1 - omegam) * x ** params["Delta"])
        return rate / 299_792.458 if units == "1/Mpc" else rate


class EmergentByOption(Theory):
    """The same, with Delta as a plain option."""

    params = {"H0": None, "ombh2": None, "omch2": None}  # noqa: RUF012
    index: float = 0.0
    calculate, get_can_provide_params = Emergent.calculate, Emergent.get_can_provide_params

    def get_Hubble(self, z, units="km/s/Mpc"):
        omegam, x = self.get_param("omegam"), 1 + np.asarray(z)
        rate = self.current_state["params"]["H0"] * np.sqrt(omegam * x**3 + (1 - omegam) * x**self.index)
        return rate / 299_792.458 if units == "1/Mpc" else rate
