"""A polynomial with a bump, fitted to points with Gaussian errors."""

import numpy as np

from cosmogain.probes.gaussian import GaussianData
from cosmogain.probes.gaussian_probe import GaussianProbe

X, ERROR = np.linspace(-1, 1, 12), 0.2
DESIGN = np.vander(X, 3, increasing=True)
Y = DESIGN @ [0.5, 0.2, 0.3] + ERROR * np.random.default_rng(3).normal(size=X.size)


def bump(place):
    return np.exp(-0.5 * ((X - place) / 0.3) ** 2)


class Curve(GaussianProbe):
    """Every second point, from `first`. Its ln L has a constant, which no χ² may show."""

    first: int = 0

    def measurements(self):
        return GaussianData(Y[self.first :: 2], errors=np.full(X.size // 2, ERROR))

    def get_requirements(self):
        return dict.fromkeys(("a", "b", "c", "height", "place"))

    def predict(self, a, b, c, height, place):
        return (DESIGN @ [a, b, c] + height * bump(place))[self.first :: 2]

    def logp(self, **params):
        return super().logp(**params) - 40
