import numpy as np
import pytest

from cosmogain.theory.theta_prior import theta


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("H0", [80.3, np.array([80.3])])
def test_a_universe_that_stands_still_before_recombination_has_no_theta(H0):
    assert np.isnan(theta(H0, 0.0466, 0.603, 0.0, -0.85, 1.26, 0.06))
