"""Every density keeps the same protocol."""

import numpy as np
import pytest
from scipy import stats

from cosmogain.stats import Samples, fit_density, fit_shapelets
from cosmogain.stats.density.conditional_gaussian import ConditionalGaussian
from cosmogain.stats.density.gaussian import Normal
from cosmogain.stats.density.mixture import Mixture

FACTOR = np.array([[1.0, 0.0], [0.5, 0.7]])
GRID = np.linspace(-9, 9, 601)
STEP = GRID[1] - GRID[0]


def skewed():
    x = np.random.default_rng(0).standard_normal((3000, 2))
    return Samples(x + np.outer(x[:, 0] ** 2 - 1, [0, 0.3]))


def conditional():
    limits = np.array([[-2.985, 2.985], [-np.inf, np.inf]])
    names, slope, zeros = ("a", "b"), np.array([0.0, 1.0]), np.zeros(2)
    series = slope, slope[:, None], np.zeros((2, 1, 3)), zeros[:, None]
    return ConditionalGaussian(names, names, limits, zeros, zeros, *series)


CLOSED_FORM = {
    "gaussian": lambda: Normal(np.array([1.0, -1.0]), FACTOR @ FACTOR.T),
    "mixture": lambda: Mixture(
        np.array([0.3, 0.7]), np.array([[2.0, 0], [-1, 1]]), np.array([FACTOR, FACTOR / 2])
    ),
    "conditional": conditional,
}
FITTED = {"flow": lambda: fit_density(skewed()), "shapelets": lambda: fit_shapelets(skewed())}


def on_grid(density):
    return np.exp(density.log_pdf(np.stack(np.meshgrid(GRID, GRID, indexing="ij"), axis=-1)))


@pytest.mark.parametrize("name", CLOSED_FORM | FITTED)
def test_draws_follow_the_normalised_density(name):
    density = (CLOSED_FORM | FITTED)[name]()
    mass = on_grid(density) * STEP**2
    assert mass.sum() == pytest.approx(1, abs=0.01)
    for draws in (density.sample(4096, 1), density.quasi_sample(4096, 1)):
        assert draws.shape == (4096, 2) and density.log_pdf(draws[0]).shape == ()
        assert ((density.bounds[:, 0] <= draws) & (draws <= density.bounds[:, 1])).all()
        for axis in (0, 1):
            levels = np.interp(draws[:, axis], GRID + STEP / 2, np.cumsum(mass.sum(axis=1 - axis)))
            assert stats.kstest(levels, "uniform").pvalue > 1e-4


@pytest.mark.parametrize("name", CLOSED_FORM)
def test_a_marginal_is_the_integral(name):
    density = CLOSED_FORM[name]()
    marginal = np.exp(density.marginal([0]).log_pdf(GRID[:, None]))
    assert marginal == pytest.approx(on_grid(density).sum(axis=1) * STEP, abs=1e-6)
    assert density.marginal([1, 0]).log_pdf([0.2, 0.5]) == pytest.approx(density.log_pdf([0.5, 0.2]))


def test_a_marginal_without_a_closed_form_is_none():
    assert conditional().marginal([1]) is None
    assert fit_density(skewed()).marginal([0]) is None
