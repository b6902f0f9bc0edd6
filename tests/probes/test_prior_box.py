"""Evidences in CosmoMC's prior need a finite ln L in all of it.

With w free, Fast is not calibrated below Ω_m = 0.025, and must say so.
"""

import math
from itertools import product

import numpy as np
import pytest
from cobaya.log import LoggedError
from probes.structure import model_of

BOX = {
    "H0": (20, 100),
    "ombh2": (0.005, 0.1),
    "omch2": (0.001, 0.99),
    "As": (1e-10 * math.exp(2), 1e-10 * math.exp(4)),
    "ns": (0.8, 1.2),
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("extension", [{}, {"omk": (-0.3, 0.3)}, {"w": (-3, -0.3)}])
@pytest.mark.parametrize(
    "probes",
    [
        {"CFHTLenS": {}},
        {"CFHTLenS": {"dataset": "tomographic"}, "RSD": {}, "WiggleZ": {}, "PlanckLensing": {}},
    ],
)
def test_corners_and_inside(real_data, probes, extension):
    box = BOX | extension
    params = {name: {"prior": {"min": low, "max": high}} for name, (low, high) in box.items()}
    model, background = model_of(probes, params), model_of({"H0": {}}, params)
    inside = np.random.default_rng(0).uniform(*np.array(list(box.values())).T, (40, len(box)))
    allowed = 0
    for point in map(list, [*product(*box.values()), *inside]):
        if "w" in box and (point[1] + point[2]) / (point[0] / 100) ** 2 < 0.024:
            with pytest.raises(LoggedError, match=r"omegam = .* is outside the range"):
                model.loglike(point)
            continue
        has_big_bang = math.isfinite(background.loglike(point, return_derived=False))
        assert math.isfinite(model.loglike(point, return_derived=False)) == has_big_bang, point
        allowed += has_big_bang
    assert allowed > 50
