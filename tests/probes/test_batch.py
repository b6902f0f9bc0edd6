"""A probe gives for a batch what cobaya gets from it point by point."""

import numpy as np
import pytest
from cobaya.log import LoggedError
from cosmologies import PLANCK, log_like, model_of
from probes.supernovae.test_supernovae import Survey

from cosmogain.common.errors import InputError
from cosmogain.models.evaluator import Evaluator
from cosmogain.probes import H0, GaussianData
from cosmogain.probes.observables import QUANTITIES, Observables

# The last two put the best r_drag of relative BAO beyond either end of its range.
POINTS = {
    "H0": np.array([67.0, 72.0, 62.0, 45.0, 110.0]),
    "omch2": np.array([0.12, 0.11, 0.13, 0.06, 0.25]),
    "omk": np.array([0.0, 0.05, -0.05, 0.0, 0.01]),
    "w": np.array([-1.0, -1.2, -0.8, -1.0, -0.9]),
}


def assert_batch_equals_loop(likelihood, count=5, **nuisance):
    points = {name: np.asarray(values)[:count] for name, values in (POINTS | nuisance).items()}
    model = model_of(likelihood, POINTS, **{name: PLANCK[name] for name in ("ombh2", "As", "ns")})
    evaluator = Evaluator(model)
    rows = np.column_stack([points[name] for name in evaluator.names])
    batch = evaluator._together(evaluator.batches, rows, None).log_like
    assert np.isfinite(batch).all()
    np.testing.assert_allclose(batch, [evaluator.log_like(row) for row in rows], rtol=1e-8)


@pytest.mark.parametrize("count", [1, 5])
@pytest.mark.parametrize(
    "likelihood",
    ["SH0ES", "BAO", {"BAO": {"dataset": "desi_dr2", "leave_out": [2]}}, {"BAO": {"free_rdrag": True}}],
    ids=str,
)
def test_h0_and_bao(likelihood, count):
    assert_batch_equals_loop(likelihood, count)


@pytest.mark.parametrize("name", ["RSD", "Union3"])
def test_published_files(real_data, name):
    assert_batch_equals_loop(name, 3)


@pytest.mark.parametrize("names", [list(QUANTITIES), ["H0", "mu", "H"], ["omegam"]], ids=len)
def test_a_table(tmp_path, names):
    z = np.array([0.0 if QUANTITIES[name].today else 0.1 * row + 0.1 for row, name in enumerate(names)])
    rows = zip(z, names, Observables(z, names).typical, strict=True)
    (tmp_path / "a.csv").write_text(
        "z,quantity,value,error\n" + "".join(f"{z},{name},{value},{value / 20}\n" for z, name, value in rows)
    )
    assert_batch_equals_loop({"Table": {"table": str(tmp_path / "a.csv")}}, 3)


@pytest.mark.parametrize("kind", ["standardised", "integrated", "sampled"])
def test_supernovae(tmp_path, kind):
    survey = Survey(tmp_path, matrices=False)
    if kind == "standardised":
        for name in ("x1", "dx1", "color", "dcolor", "cov_m_s", "cov_m_c", "cov_s_c"):
            survey.c[name][:] = 0
        survey.save_table()
    nuisance = {"alpha": [0.14, 0.1, 0.26], "beta": [3.1, 3.4, 1.0]} if kind == "sampled" else {}
    options = {"dataset": str(survey.path), "sample_alpha_beta": bool(nuisance)}
    assert_batch_equals_loop({"JLA": options}, 3, **nuisance)


@pytest.mark.parametrize("size", [4, 150], ids=["dense", "sparse"])
def test_residuals_of_independent_data(size):
    rng = np.random.default_rng(0)
    values, errors, keep = rng.normal(size=size), rng.uniform(1, 2, size), np.arange(size) != 1
    data, predictions = GaussianData(values, errors=errors, keep=keep), rng.normal(size=(size, size))
    np.testing.assert_allclose(data.residual(predictions), ((predictions - values) / errors)[:, keep])
    with pytest.raises(InputError, match="Expected a prediction of shape"):
        data.residual(predictions[:, :1])


def test_a_batch_is_no_prediction_for_one_point(monkeypatch):
    monkeypatch.setattr(H0, "predict", lambda self, **params: np.full((2, 1), 70.0))
    with pytest.raises(LoggedError, match=r"shape \(1,\), got \(2, 1\)"):
        log_like(model_of("H0"))
