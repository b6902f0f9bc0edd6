"""Gaussian statistics are withheld where a shape would make them mislead, and only there."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import gamma

from cosmogain.stats import Run, Samples, concordance, gain, sigma_from_p
from cosmogain.stats.divergence.gain import checked_against_gaussian

ROWS = 20_000


def shear(rng):
    omegam = rng.uniform(0.1, 0.5, ROWS)
    return np.c_[omegam, rng.normal(0.76, 0.02, ROWS) / np.sqrt(omegam / 0.3)]


def test_a_curved_degeneracy_gets_the_shift_alone():
    rng = np.random.default_rng(0)
    cmb = rng.multivariate_normal([0.315, 0.811], [[0.007**2, 1.26e-5], [1.26e-5, 0.006**2]], ROWS)
    found = concordance(Samples(shear(rng)), Samples(cmb))
    assert found.q_dm is found.surprise_b_given_a is found.surprise_a_given_b is None
    assert "Gaussian" in found.reasons["q_dm"]
    assert found.tension.statistic == "parameter_shift" and 2.5 < found.tension.n_sigma < 3.3


@pytest.mark.parametrize(
    ("prior", "centre"),
    [
        (shear, [0.315, 0.811]),
        (lambda rng: rng.standard_t(5, (ROWS, 1)), [8]),
        (lambda rng: rng.uniform(-1, 1, (ROWS, 1)), [0.9]),
        (lambda rng: rng.normal(rng.choice([-4, 4], (ROWS, 1))), [0]),
        (lambda rng: rng.gamma(4, size=(ROWS, 1)), [12]),
    ],
    ids=["curved", "heavy", "flat", "two modes", "skewed"],
)
@pytest.mark.parametrize("scheme", ["add", "replace"])
def test_gain_withholds_the_p_value_with_any_estimator(prior, centre, scheme):
    rng = np.random.default_rng(0)
    posterior = rng.normal(centre, 0.005, (2000, len(centre)))
    found = gain(Samples(prior(rng)), Samples(posterior), scheme=scheme, estimator="gaussian")
    assert found.p_value is None and not found.gaussian_reliable and "Gaussian" in found.p_value_reason


def test_shapes_that_the_statistic_does_not_feel_are_harmless():
    rng = np.random.default_rng(0)
    prior = np.c_[rng.standard_normal(ROWS), shear(rng)]
    posterior = np.c_[rng.normal(3 * 0.75**0.5, 0.5, ROWS), shear(rng)]
    assert gain(Samples(prior), Samples(posterior), estimator="gaussian").n_sigma == pytest.approx(3, abs=0.2)
    narrow = Samples(shear(rng) * 0.01)
    assert concordance(Samples(rng.normal(1, 1, (ROWS, 2))), narrow, shift=False).q_dm


def test_a_slight_skew_is_a_systematic_error_that_covers_what_it_does():
    rng, shape = np.random.default_rng(0), 100
    prior, posterior = Samples(rng.gamma(shape, size=100_000)), Samples(rng.normal(140, 0.01, 2000))
    found = gain(prior, posterior, estimator="gaussian")
    miss = abs(found.n_sigma - sigma_from_p(2 * gamma(shape).sf(140)))
    assert 5 * np.sqrt(found.n_sigma_err**2 - found.n_sigma_sys_err**2) < miss < 2 * found.n_sigma_err


def test_a_gain_far_from_the_gaussian_one_counts_against_the_p_value():
    rng = np.random.default_rng(0)
    found = gain(rng.standard_normal(ROWS), rng.normal(2, 0.5, ROWS), estimator="gaussian")
    assert checked_against_gaussian(replace(found, bits=found.bits + 0.6)).n_sigma_sys_err > 0.15
    assert checked_against_gaussian(replace(found, bits=found.bits + 3)).p_value is None


def test_the_suspiciousness_of_a_curved_likelihood_uses_its_measured_dimensionality():
    """Only S8 is measured, so there is one degree of freedom, though the covariance shows two."""
    rng, box = np.random.default_rng(0), [(0.1, 0.5), (0.3, 2)]

    def ln_shear(x):
        return -(((x[:, 1] * np.sqrt(x[:, 0] / 0.3) - 0.76) / 0.02) ** 2) / 2

    wide, point = shear(rng), rng.normal([0.3, 0.82], 1e-4, (2, ROWS, 2))
    ln_point = -np.sum(((point - [0.3, 0.82]) / 1e-4) ** 2, axis=-1) / 2
    found = concordance(
        Run(Samples(wide, bounds=box), ln_shear(wide)),
        Run(Samples(point[0], bounds=box), ln_point[0]),
        Run(Samples(point[1], bounds=box), ln_point[1] + ln_shear(point[1])),
        shift=False,
    )
    assert abs(found.n_sigma - 3) < 4 * found.n_sigma_err < 0.3
