"""The distribution of Δχ² against closed forms, and against best fits of simulated data."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.optimize import lsq_linear

from cosmogain.common.results import Measured, Withheld
from cosmogain.stats.comparison.likelihood_ratio import Nesting, extra_parameters, log_p_value
from cosmogain.stats.comparison.preference import compare

WIDE, POSITIVE = (-100, 100), (0, 100)
RESPONSE = np.array([[1.0, 0.8, 0.3], [0.0, 0.6, -0.5], [0.0, 0.0, 2.0]])


def nesting(*bounds):
    k = len(bounds)
    return Nesting(dict.fromkeys("abc"[:k], 0.0), np.array(bounds, dtype=float), [RESPONSE[:k, :k]])


def p_value(c, nested):
    return math.exp(log_p_value(c, nested)[0])


@pytest.mark.parametrize("c", [0.3, 4.0, 12.5, 60.0])
def test_wilks_and_chernoff(c):
    one, two, three = stats.chi2.sf(c, [1, 2, 3])
    assert p_value(c, nesting(WIDE, WIDE)) == pytest.approx(two, rel=1e-10)
    assert p_value(c, nesting(POSITIVE)) == pytest.approx(one / 2, rel=1e-10)
    assert p_value(c, nesting((-100, 0))) == pytest.approx(one / 2, rel=1e-10)
    assert p_value(c, nesting(POSITIVE, WIDE)) == pytest.approx((one + two) / 2, rel=1e-6)
    assert p_value(c, nesting(WIDE, POSITIVE, WIDE)) == pytest.approx((two + three) / 2, rel=1e-6)
    # Two bounds leave a wedge, whose angle is that between the two responses.
    wedge = math.acos(0.8) / (2 * math.pi)
    assert p_value(c, nesting(POSITIVE, POSITIVE)) == pytest.approx(one / 2 + wedge * two, rel=0.015)


@pytest.mark.parametrize("room", [0.3, 1.2, 1.9])
def test_a_null_near_a_bound(room):
    expected = stats.norm.sf(2) + stats.norm.sf((4 + room**2) / (2 * room))
    assert p_value(4, nesting((-room, 100))) == pytest.approx(expected, rel=1e-6)
    assert "bound on a" in log_p_value(4, nesting((-room, 100)))[1]


@pytest.mark.parametrize("bounds", [[(-0.7, 100), WIDE], [POSITIVE, (-100, 0.5), POSITIVE]])
def test_p_values_are_uniform_at_bounds(bounds):
    nested, rng = nesting(*bounds), np.random.default_rng(0)
    noise = rng.normal(size=(4000, len(bounds)))
    fits = (lsq_linear(nested.responses[0], z, np.transpose(bounds), method="bvls") for z in noise)
    gains = np.vecdot(noise, noise) - [2 * fit.cost for fit in fits]
    for level in (0.5, 0.2, 0.05):
        error = math.sqrt(level * (1 - level) / len(gains))
        assert p_value(np.quantile(gains, 1 - level), nested) == pytest.approx(level, abs=4 * error)


def test_a_search_over_an_undefined_parameter_is_paid_for():
    x = np.linspace(0, 1, 20)
    bumps = np.exp(-0.5 * ((x - np.linspace(0, 1, 32)[:, None]) / 0.15) ** 2)
    nested = Nesting({"height": 0.0}, np.array([WIDE]), list(bumps[..., None]), ("place",))
    units = bumps / np.linalg.norm(bumps, axis=1, keepdims=True)
    gains = ((np.random.default_rng(0).normal(size=(200_000, 20)) @ units.T) ** 2).max(axis=1)
    for c in (3, 9):
        assert p_value(c, nested) == pytest.approx((gains > c).mean(), rel=0.08)
    assert p_value(9, nested) > 4 * stats.chi2.sf(9, 1)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.floats(0.02, 3000), st.floats(0, 5))
def test_a_bound_lies_between_wilks_and_chernoff(c, room):
    wilks, chernoff, found = (log_p_value(c, nesting(b, WIDE))[0] for b in (WIDE, POSITIVE, (-room, 100)))
    assert wilks == pytest.approx(-c / 2, rel=1e-6)
    assert chernoff - 1e-3 <= found <= wilks + 1e-3


def test_no_improvement_is_no_sigma_and_a_worse_fit_has_a_reason():
    ln_b = Measured(-3.0, 0.1)
    level = compare(ln_b, Measured(0.004, 0.01), nesting(POSITIVE))
    assert (level.p_value, level.n_sigma, level.ln_b_grade) == (1, 0, "moderate")
    assert "fits worse" in compare(ln_b, Measured(2.0, 0.01), nesting(WIDE)).reasons["n_sigma"]
    assert "leaves out 0" in compare(ln_b, Measured(-2.0, 0.01), nesting((1, 2))).reasons["n_sigma"]


def test_extra_parameters_are_matched_under_any_name():
    assert extra_parameters(["H0", "w"], ["w0", "p", "H0"]) == ["p"]
    for first, second, reason in (("ab", "ac", "not nested"), ("ab", "a", "simpler"), ("ab", "ba", "same")):
        with pytest.raises(Withheld, match=reason):
            extra_parameters([*first], [*second])
