"""Evidences in CosmoMC's prior need a finite ln L in all of it."""

import math
from itertools import product

import numpy as np
import pytest
from probes.structure import model_of

BOX = {
    "H0": (20, 100),
    "ombh2": (0.005, 0.1),
    "omch2": (0.001, 0.99),
    "As": (1e-10 * math.exp(2), 1e-10 * math.exp(4)),
    "ns": (0.8, 1.2),
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    "extension", [{}, {"omk": (-0.3, 0.3)}, {"w": (-3, -0.3)}, {"w": (-3, -1), "wa": (-3, 0.7)}]
)
@pytest.mark.parametrize(
    "probes",
    [
        {"CFHTLenS": {}, "DESY3": {}, "KiDSLegacy": {}},
        {"CFHTLenS": {"dataset": "tomographic"}, "RSD": {}, "WiggleZ": {}, "PlanckLensing": {}},
    ],
)
def test_corners_and_inside(real_data, probes, extension):
    box = BOX | extension
    params = {name: {"prior": {"min": low, "max": high}} for name, (low, high) in box.items()}
    model, background = model_of(probes, params), model_of({"H0": {}}, params)
    inside = np.random.default_rng(0).uniform(*np.array(list(box.values())).T, (40, len(box)))
    nuisance = model.prior.sample(random_state=np.random.default_rng(0))[0, len(box) :]
    allowed = 0
    for point in map(list, [*product(*box.values()), *inside]):
        has_big_bang = math.isfinite(background.loglike(point, return_derived=False))
        assert math.isfinite(model.loglike([*point, *nuisance], return_derived=False)) == has_big_bang, point
        allowed += has_big_bang
    assert allowed > 50
