"""Supernovae measure Ω_m alone, so their tension with the CMB is known whatever either run sampled."""

import numpy as np
import pytest

import cosmogain
from cosmogain.chains.chain import Prior

ROWS, NEUTRINOS = 6000, 0.06 / 93.14
BOX = {"omegam": Prior(low=0.1, high=0.5), "H0": Prior(low=55, high=91), "omegab": Prior(low=0.03, high=0.07)}


def physical(omegam, H0, omegab):
    h2 = (H0 / 100) ** 2
    return {"H0": H0, "ombh2": omegab * h2, "omch2": (omegam - omegab) * h2 - NEUTRINOS}


@pytest.fixture(scope="module")
def runs():
    rng = np.random.default_rng(0)
    cmb = rng.normal([0.315, 67.4, 0.049], [0.007, 0.5, 0.0006], (ROWS, 3)).T
    wide = rng.normal(0.35, 0.015, ROWS), rng.uniform(55, 91, ROWS), rng.uniform(0.03, 0.07, ROWS)
    known = {"derived": frozenset(), "fixed": {"mnu": 0.06}}
    return {
        "cmb": cosmogain.load(physical(*cmb)).noting(**known),
        "cmb table": physical(*cmb),
        "supernovae": cosmogain.load(dict(zip(BOX, wide, strict=True))).with_priors(BOX, **known),
        "supernova table": physical(*wide),
    }


TRUTH = 0.035 / np.hypot(0.015, 0.007)


@pytest.mark.parametrize(
    "pair",
    [("cmb", "supernovae"), ("supernovae", "cmb table"), ("cmb table", "supernova table")],
    ids=" and ".join,
)
def test_the_shift_is_in_what_the_wide_run_measures(runs, pair):
    found = cosmogain.concordance(*map(runs.get, pair))
    assert found.parameter_shift.params == ("omegam",)
    assert abs(found.tension.n_sigma - TRUTH) < 4 * found.tension.n_sigma_err < 0.4


def test_the_error_of_a_users_own_choice_spans_the_other(runs):
    found = cosmogain.concordance(runs["cmb"], runs["supernovae"], params="H0,ombh2,omch2")
    shift = found.parameter_shift
    assert shift.params == ("H0", "ombh2", "omch2") and shift.other_params == ("omegam",)
    assert shift.other_n_sigma == pytest.approx(TRUTH, abs=0.15)
    assert shift.n_sigma_sys_err >= abs(shift.n_sigma - shift.other_n_sigma) > 0.2
    assert "depends on the parameters" in str(found)
