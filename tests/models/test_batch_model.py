"""A batch gives what cobaya gives point by point, and nobody's code is passed over."""

import math

import numpy as np
import pytest
from cobaya.likelihood import Likelihood
from cobaya.log import LoggedError
from cosmologies import FAST
from hypothesis import given, settings
from hypothesis import strategies as st

from cosmogain import probes
from cosmogain.common.elementwise import at_each
from cosmogain.models.build import build_model
from cosmogain.models.dependencies import Dependencies
from cosmogain.models.evaluator import Evaluator
from cosmogain.probes import BAO, H0, Batched, GaussianData, GaussianProbe
from cosmogain.stats.predictive.span import Span
from cosmogain.theory import Fast

FLAT_IN_THETA = (
    "lambda H0, ombh2, omch2, omk, w, wa, mnu: import_module('cosmogain.theory.theta_prior')"
    ".log_flat_in_theta((0.9, 1.2), (20, 100), H0, ombh2, omch2, omk, w, wa, mnu)"
)
ONE_AT_A_TIME = {"GaussianProbe"}


def flat(**ranges):
    return {name: {"prior": list(ends)} for name, ends in ranges.items()}


DENSITIES = flat(ombh2=(0.018, 0.026), omch2=(0.08, 0.16))
POWER = flat(ns=(0.9, 1.05), tau=(0.03, 0.09)) | {
    "logA": {"prior": {"dist": "norm", "loc": 3.04, "scale": 0.05}, "drop": True},
    "As": {"value": "lambda logA: 1e-10 * np.exp(logA)"},
}
LCDM = DENSITIES | flat(H0=(60, 75))
BEYOND = flat(omk=(-0.3, 0.3), w=(-2.5, 0), wa=(-2, 1), mnu=(0, 1))
IN_THETA = DENSITIES | flat(cosmomc_theta=(0.009, 0.012)) | {"H0": None}
OWN = {"w_of_a": "lambda a, w0, H0: w0 + (1 - a) * H0 / 100"}
# The parameters, the options of Fast, and the `prior` block.
MODELS = {
    "lcdm": (LCDM, {}, {}),
    "everything": (LCDM | BEYOND | flat(nnu=(2, 4.5)), {}, {}),
    "cuts": (
        LCDM | BEYOND,
        {},
        {"theta": FLAT_IN_THETA, "cut": "lambda w, wa: 0 if w + wa < -0.5 else -np.inf"},
    ),
    "theta": (IN_THETA, {}, {}),
    "theta_beyond": (IN_THETA | BEYOND, {}, {}),
    "own": (IN_THETA | flat(w0=(-2, -0.8)), OWN, {}),
}
DERIVED = dict.fromkeys(["omegam", "rdrag", "age", "thetastar"]) | {
    "rdh": {"derived": "lambda rdrag, H0: rdrag * H0 / 100"},
    "larger": {"derived": "lambda rdh, rdrag: max(rdh, rdrag - 48)"},
}


def evaluator_of(chosen, params, options=None, prior=None):
    likelihood = {f"cosmogain.probes.{name}": own for name, own in chosen.items()} | {"one": None}
    info = {"theory": {FAST: options}, "likelihood": likelihood, "params": params, "prior": prior}
    return Evaluator(build_model(info), residuals=True)


def draws(evaluator, count, seed=0):
    """From the prior, but for a row of NaN and a row outside it."""
    rng = np.random.default_rng(seed)
    points = np.column_stack([prior.ppf(rng.random(count)) for prior in evaluator.priors.values()])
    points[1], points[2, 0] = np.nan, 1e4
    return points


def assert_equals_loop(evaluator, points, *, spans=(None, None)):
    assert evaluator.batches is not None
    together = evaluator._together(evaluator.batches, points, spans[0])
    in_turn = evaluator._in_turn(points, spans[1], cached=False)
    for name, ours, theirs in zip(together._fields, together, in_turn, strict=True):
        # A study allows no less than this when it checks the work that it has kept.
        rtol, atol = 1.2e-6 if name == "residuals" else 1e-9, 0 if name == "derived" else 1e-7
        np.testing.assert_allclose(ours, theirs, rtol, atol, err_msg=name, strict=True)
    return together


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("bao", [{"dataset": "desi_dr2", "leave_out": [2]}, {"free_rdrag": True}], ids=len)
def test_distances(model, bao):
    params, *rest = MODELS[model]
    evaluator = evaluator_of({"BAO": bao, "SH0ES": None}, params | DERIVED, *rest)
    evaluator.add_derived(["omega_de"])
    found = assert_equals_loop(evaluator, draws(evaluator, 60))
    assert 5 < np.isfinite(found.log_like).sum() < 59 and found.residuals.size


def test_every_probe_takes_batches():
    ours = [kind for name in probes.__all__ if issubclass(kind := getattr(probes, name), Likelihood)]
    assert {kind.__name__ for kind in ours if not hasattr(kind, "logp_batch")} == ONE_AT_A_TIME


# Each likelihood in a model that reaches its branches. Some points lie beyond the CMB tables.
STRUCTURE = POWER | flat(omk=(-0.1, 0.1), w=(-1.5, -0.5), wa=(-1, 0.6), mnu=(0, 0.5), nnu=(2.5, 4))
PUBLISHED = [
    {
        "DESDovekie": None,
        "RSD": None,
        "WiggleZ": {"bias_prior": "b2"},
        "CFHTLenS": None,
        "PlanckLensing": None,
    },
    {"SNLS": None, "WMAP9": None, "DESY3": None, "KiDSLegacy": None},
    {"Planck2018": None, "ACTDR6": None, "CMBLensing": {"dataset": "act_planck"}},
    {"PantheonPlusSH0ES": None, "RSD": {"dataset": "sdss_dr16"}},
    {"Planck2015Lite": None, "PlanckLensing": None, "KiDS1000": None},
]


@pytest.mark.parametrize("chosen", PUBLISHED, ids=" ".join)
def test_published_files(real_data, chosen):
    evaluator = evaluator_of(chosen, LCDM | STRUCTURE | {"sigma8": None})
    assert np.isfinite(assert_equals_loop(evaluator, draws(evaluator, 24)).log_like).sum() > 3


class Products(Likelihood):
    """Its residuals are samples of every kind of spectrum."""

    Z = (0.0, 1.0, 4.0)

    def get_requirements(self):
        power = {"z": self.Z, "k_max": 20, "nonlinear": [True, False]}
        pairs = {"angular_diameter_distance_2": {"z_pairs": [(0.5, 1), (1, 3)]}}
        return {
            "Cl": {"tt": 900, "pp": 900},
            "unlensed_Cl": {"tt": 900},
            "Pk_grid": power,
            "fsigma8": {"z": self.Z},
        } | pairs

    def logp(self, **params):
        return float(self.logp_batch())

    def logp_batch(self, **params):
        given, cl = self.provider, self.provider.get_Cl()
        parts = [cl[name][..., 2::23] for name in ("tt", "ee", "bb", "pp")]
        parts += [given.get_unlensed_Cl()["tt"][..., 2::23], given.get_fsigma8(self.Z)]
        parts += [given.get_angular_diameter_distance_2([(0.5, 1), (1, 3)])]
        for power in (given.get_Pk_grid(nonlinear=kind)[2] for kind in (True, False)):
            parts += [power[..., ::9].sum(axis=-1), power[..., 0], power[..., -1]]
        self.last_residual = np.log(np.concatenate(parts, axis=-1))
        return self.last_residual.mean(axis=-1) + cl["te"][..., 2:].sum(axis=-1)


SIGMA8 = flat(ns=(0.9, 1.05), tau=(0.03, 0.09), sigma8=(0.6, 1)) | dict.fromkeys(["As", "zrei", "omnuh2"])
FEEDBACK = {
    "extra_args": {"halofit_version": "mead2020_feedback", "bbn_predictor": "PArthENoPE_880.2_standard.dat"}
}
SPECTRA = {
    "lcdm": (LCDM | POWER, {}),
    "everything": (LCDM | STRUCTURE, {}),
    "fluid": (IN_THETA | SIGMA8 | flat(cosmomc_theta=(0.0099, 0.0107), w=(-2, -0.4)), {}),
    "feedback": (LCDM | POWER | flat(HMCode_logT_AGN=(7.3, 8.3), mnu=(0, 0.3)), FEEDBACK),
    "own": (LCDM | POWER | flat(w0=(-2, -0.8)), OWN),
}


@pytest.mark.parametrize("model", SPECTRA)
def test_spectra(model):
    params, options = SPECTRA[model]
    info = {"theory": {FAST: options}, "likelihood": {"all": Products}, "params": params}
    evaluator = Evaluator(build_model(info), residuals=True)
    points = draws(evaluator, 70)
    # The standard values take other branches than their neighbours.
    for row, standard in enumerate([{"w": -1, "wa": 0}, {"wa": 0}, {"omk": 0, "mnu": 0, "nnu": 3.044}]):
        for name in standard.keys() & evaluator.names:
            points[3 + row :: 6, evaluator.names.index(name)] = standard[name]
    points[50:] = points[20:40]  # as points do that differ only in a probe's own parameters
    found = assert_equals_loop(evaluator, points)
    assert np.isfinite(found.log_like).sum() > 10
    assert (np.isfinite(found.log_cuts) & np.isinf(found.log_like)).any()


@pytest.mark.parametrize(
    ("source", "params"),
    [
        ({"source": "planck2015"}, flat(H0=(65, 70))),
        ({"source": "wmap9"}, flat(cosmomc_theta=(0.0103, 0.0105))),
        ({"source": "planck2018"}, flat(H0=(65, 70))),
        ({"source": "wmap9", "model": "wcdm"}, flat(H0=(50, 110), w=(-1.5, -0.7))),
    ],
    ids=str,
)
def test_an_earlier_posterior(source, params):
    densities = flat(ombh2=(0.022, 0.0226), omch2=(0.115, 0.122))
    evaluator = evaluator_of({"Posterior": source, "BAO": None}, densities | params | POWER)
    assert np.isfinite(assert_equals_loop(evaluator, draws(evaluator, 16)).log_like).sum() > 3


def test_memory_is_bounded_by_solving_fewer_points_at_once(monkeypatch):
    monkeypatch.setattr("cosmogain.theory.batch._MOST_NUMBERS", 120_000)
    info = {"theory": {FAST: None}, "likelihood": {"all": Products}, "params": LCDM | POWER}
    evaluator = Evaluator(build_model(info), residuals=True)
    points = draws(evaluator, 20).repeat(np.arange(20) % 4 + 1, axis=0)
    assert (
        1 < max(group.rows.size for group in evaluator.batches(points, []) if group.derived is not None) < 5
    )
    assert_equals_loop(evaluator, points)


class Baryons(Likelihood):
    """A measurement at the edge of the CMB tables."""

    def get_requirements(self):
        return {"Cl": {"tt": 200}, "ombh2": None}

    def logp(self, **params):
        return -0.5 * ((params["ombh2"] - 0.0263) / 2e-4) ** 2

    logp_batch = logp


def test_a_batch_at_the_edge_of_the_cmb_tables_stops_the_run(monkeypatch):
    monkeypatch.setattr("cosmogain.theory.cmb.coverage._WINDOW", 30)
    params = POWER | flat(ombh2=(0.026, 0.0264)) | {"H0": 68, "omch2": 0.12}
    evaluator = Evaluator(
        build_model({"theory": {FAST: None}, "likelihood": {"a": Baryons}, "params": params})
    )
    with pytest.raises(LoggedError, match="The posterior reaches ombh2"):
        evaluator(draws(evaluator, 70))


@pytest.fixture(scope="module")
def wide():
    return evaluator_of({"BAO": None}, MODELS["cuts"][0], None, MODELS["cuts"][2])


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(3, 12), st.integers(0, 10**6), st.sets(st.integers(0, 6)))
def test_any_batch_even_if_its_points_share_parameters_or_all_fail(wide, count, seed, shared):
    points = draws(wide, count, seed)
    points[:, list(shared)] = points[0, list(shared)]
    assert_equals_loop(wide, points)


def test_many_points_and_what_follows_them(wide):
    points = draws(wide, 600)
    found = wide(points)
    best = points[found.log_like.argmax()]
    assert wide.log_like(best) == pytest.approx(found.log_like.max())
    wide(points[:10])
    assert wide.log_like(best) == pytest.approx(found.log_like.max())
    accepted = np.isfinite(found.log_cuts)
    np.testing.assert_allclose(wide.log_cuts(points[accepted]), found.log_cuts[accepted], atol=1e-7)


def test_a_file_that_a_function_reads_is_recorded(tmp_path):
    (tmp_path / "limit").write_text("70")
    cut = f"lambda H0: 0 if H0 < np.loadtxt({str(tmp_path)!r} + '/limit') else -np.inf"
    evaluator = evaluator_of({"BAO": None}, LCDM, prior={"cut": cut})
    evaluator(draws(evaluator, 8))
    assert str(tmp_path / "limit") in Dependencies(evaluator.model).record()["files"]


def test_a_fault_is_named_as_for_one_point():
    evaluator = evaluator_of({"BAO": None}, flat(H0=(60, 70), ombh2=(0, 1)) | {"omch2": 0.12})
    with pytest.raises(LoggedError, match=r"ombh2 = 0\.3 is outside"):
        evaluator(np.array([[65, 0.02]] * 5 + [[65, 0.3]]))


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y, c: c * np.exp(x) / y**2 - (x > y),
        lambda x, y, c: 0 if x < y else -np.inf,
        lambda x, y, c: np.max([x, y]) + x,
        lambda x, y, c: x - np.mean(x),
        lambda x, y, c: x if np.all(x > 0.3) else -x,
        lambda x, y, c: np.dot(x, y) * x,
        lambda x, y, c: (x * np.arange(5)).sum(),
        lambda x, y, c: math.log(x),
        lambda x, y, c: c,
    ],
)
def test_a_function_is_applied_to_each_point_alone(function):
    x, y = np.array([[0.1, 0.9, 0.5, 0.7, 0.2], [0.3, 0.2, 0.6, 0.1, 0.8]])
    expected = [function(*row, 2.0) for row in zip(x, y, strict=True)]
    np.testing.assert_allclose(at_each(function, {"x": x, "y": y}, {"c": 2.0}), expected)


class Shifted(BAO):
    def logp(self, **params):
        return float(super().logp(**params)) + 1


class Renamed(H0):
    mean = 68.0


class Tilted:
    def calculate(self, state, want_derived=True, **params):
        super().calculate(state, want_derived, **params)
        state["logp"] += 1


class Mixed(Tilted, BAO):
    pass


class Stretched(Fast):
    def get_Hubble(self, z, units="km/s/Mpc"):
        return 1.1 * super().get_Hubble(z, units)


class Own(Likelihood):
    """It owes nothing to our classes. Its residuals are too long to be kept whole."""

    def get_requirements(self):
        return {"Hubble": {"z": [1.0]}}

    def logp(self, **params):
        return float(self.logp_batch())

    def logp_batch(self, **params):
        hubble = self.provider.get_Hubble([1.0])
        self.last_residual = (hubble - 120) * np.linspace(0, 0.01, 3000) + 0.01
        return np.where(hubble[..., 0] < 125, -0.5 * (self.last_residual**2).sum(axis=-1), -np.inf)


class OwnShifted(Own):
    def logp(self, **params):
        return super().logp(**params) + 1


class Plain(GaussianProbe):
    def measurements(self):
        return GaussianData(70.0, 4.0)

    def get_requirements(self):
        return {"H0": None}

    def predict(self, **params):
        return float(params["H0"])


class Declared(Batched, Plain):
    def predict(self, **params):
        return np.asarray(params["H0"])[..., None]


class Undeclared(Declared):
    def predict(self, **params):
        return float(params["H0"]) + 1


def with_classes(likelihood, theory=Fast):
    blocks = {"theory": {"t": {"external": theory}}, "likelihood": {"a": {"external": likelihood}, "b": H0}}
    return Evaluator(build_model(blocks | {"params": LCDM}), residuals=True)


@pytest.mark.parametrize(
    "classes",
    [(Shifted,), (Mixed,), (BAO, Stretched), (OwnShifted,), (Plain,), (Undeclared,)],
    ids=lambda c: c[-1].__name__,
)
def test_code_that_knows_of_no_batch_is_called_point_by_point(classes):
    evaluator = with_classes(*classes)
    points = draws(evaluator, 8)
    assert evaluator.batches is None
    assert evaluator(points).log_like[0] == evaluator.log_like(points[0])


def test_a_method_that_is_replaced_counts_too(monkeypatch):
    model = with_classes(BAO).model
    model.likelihood["a"].calculate = lambda state, *_, **__: state.update(logp=1.0)
    assert Evaluator(model).batches is None
    monkeypatch.setattr(Fast, "calculate", lambda *_, **__: False)
    assert with_classes(BAO).batches is None


@pytest.mark.parametrize("likelihood", [Renamed, Declared, Own])
def test_other_peoples_batches(likelihood):
    evaluator = with_classes(likelihood)
    found = assert_equals_loop(evaluator, draws(evaluator, 30), spans=(Span(), Span()))
    assert found.residuals.shape[1] == 2 + (likelihood is Own)
    assert (np.isfinite(found.log_cuts) & np.isinf(found.log_like)).any() == (likelihood is Own)
