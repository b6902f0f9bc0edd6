import math

import numpy as np
import pytest
from cobaya.log import LoggedError
from cobaya.model import get_model
from scipy.stats import multivariate_normal, norm

from cosmogain.chains.formats.getdist import write_getdist
from cosmogain.data import load_figures
from cosmogain.posteriors.stored import stored_posterior

NAMES = ["H0", "ombh2", "omch2", "logA", "ns", "tau"]
POINT = {"H0": 67.5, "ombh2": 0.0223, "omch2": 0.1193, "logA": 3.08, "ns": 0.966, "tau": 0.073}
FREE = {"prior": {"min": -1e3, "max": 1e3}}
THETA = {
    "theta_MC_100": FREE | {"drop": True},
    "cosmomc_theta": {"value": "lambda theta_MC_100: theta_MC_100 / 100", "derived": False},
}
FAST = {"cosmogain.theory.Fast": None}


def published(source, names=NAMES):
    figures = load_figures("posteriors")[source]
    chosen = [figures["params"].index(name) for name in names]
    sd = np.array(figures["sd"])[chosen]
    cov = np.array(figures["correlation"])[np.ix_(chosen, chosen)] * np.outer(sd, sd)
    return multivariate_normal(np.array(figures["mean"])[chosen], cov)


def model_of(options, sampled=NAMES, *, drop=True, **params):
    """A run with Fast, laid out as cobaya's users write it."""
    block = {name: dict(FREE) for name in sampled}
    block["logA"]["drop"] = drop
    block["As"] = "lambda logA: 1e-10 * np.exp(logA)"
    likelihood = {"prior": {"class": "cosmogain.probes.Posterior", **options}, "cosmogain.probes.BAO": None}
    return get_model({"theory": FAST, "likelihood": likelihood, "params": block | params})


def log_pdf(model, point):
    return model.loglikes(point, as_dict=True, return_derived=False)["prior"]


def save(folder, columns, **options):
    values = np.column_stack(list(columns.values()))
    write_getdist(
        folder / "chain", list(columns), values, np.ones(len(values)), np.zeros(len(values)), **options
    )
    return str(folder / "chain")


@pytest.fixture(scope="module")
def gaussian_chain(tmp_path_factory):
    values = published("planck2015").rvs(20_000, random_state=0)
    columns = dict(zip(NAMES, values.T, strict=True))
    return save(tmp_path_factory.mktemp("gaussian"), columns, ranges={"mnu": (0.03, 0.03)})


@pytest.mark.parametrize("drop", [True, False])
@pytest.mark.parametrize("source", ["wmap9", "planck2015"])
def test_flat_posteriors_are_the_published_gaussians(source, drop):
    expected = published(source).logpdf(list(POINT.values()))
    assert log_pdf(model_of({"source": source}, drop=drop), POINT) == pytest.approx(expected)


def test_chosen_parameters_marginalise_the_rest():
    model = model_of({"parameters": ["omch2", "H0"]}, NAMES[:-1])
    expected = published("planck2015", ["omch2", "H0"]).logpdf([POINT["omch2"], POINT["H0"]])
    assert log_pdf(model, {name: POINT[name] for name in NAMES[:-1]}) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("model", "extension"), [("lcdm", {}), ("olcdm", {"omk": -0.06}), ("wcdm", {"w": -1.6})]
)
def test_a_run_in_theta_has_the_same_posterior_as_one_in_h0(model, extension):
    """Each has the same mass between two values of θ, with ∂H0/∂θ from the theory's own solver."""
    rest = {name: POINT[name] for name in NAMES[1:]} | extension
    in_theta = model_of({"model": model}, list(rest), **THETA, H0=None)
    low, high = (
        in_theta.loglikes(rest | {"theta_MC_100": 1.0409 + step}, as_dict=True)[1]["H0"]
        for step in (-1e-4, 1e-4)
    )
    in_h0 = log_pdf(model_of({"model": model}, ["H0", *rest]), rest | {"H0": (low + high) / 2})
    assert log_pdf(in_theta, rest | {"theta_MC_100": 1.0409}) + math.log(2e-4) == pytest.approx(
        in_h0 + math.log(high - low), abs=0.01
    )


@pytest.mark.parametrize(("source", "mnu"), [("wmap9", 0), ("planck2015", 0.06), ("planck2015_tt", 0.06)])
def test_the_neutrino_mass_is_that_of_the_analysis(source, mnu):
    assert model_of({"source": source}).parameterization.constant_params()["mnu"] == mnu


@pytest.mark.parametrize(("model", "extension"), [("olcdm", {"omk": 0.0005}), ("wcdm", {"w": -1.01})])
def test_extended_models(model, extension):
    run = model_of({"model": model}, [*NAMES, *extension])
    point = POINT | extension
    expected = stored_posterior("planck2015", model=model).density.log_pdf(list(point.values()))
    assert log_pdf(run, point) == pytest.approx(expected)
    assert log_pdf(run, point | {"tau": 0.005}) == -math.inf


@pytest.mark.parametrize("drop", [True, False])
def test_a_gaussian_chain_gives_its_normalised_density_and_its_neutrino_mass(gaussian_chain, drop):
    model = model_of({"source": gaussian_chain}, drop=drop)
    assert log_pdf(model, POINT) == pytest.approx(
        published("planck2015").logpdf(list(POINT.values())), abs=0.06
    )
    assert model.parameterization.constant_params()["mnu"] == 0.03


def test_a_chain_in_theta_serves_runs_in_theta_and_in_h0(tmp_path):
    names = ["theta_MC_100", *NAMES[1:]]
    mean, sd = np.array([1.0409, *list(POINT.values())[1:]]), np.array([3e-4, 2e-4, 1e-3, 0.03, 0.005, 0.01])
    values = np.random.default_rng(2).normal(mean, sd, (20_000, 6))
    source = save(tmp_path, dict(zip(names, values.T, strict=True)))
    model = model_of({"source": source}, NAMES[1:], **THETA)
    point = mean + sd / 2
    expected = norm.logpdf(point, mean, sd).sum()
    assert log_pdf(model, dict(zip(names, point, strict=True))) == pytest.approx(expected, abs=0.06)
    rest, with_h0 = (
        dict(zip(NAMES[1:], point[1:], strict=True)),
        model_of({"source": source}, NAMES[1:], **THETA, H0=None),
    )
    low, high = (
        with_h0.loglikes(rest | {"theta_MC_100": point[0] + step}, as_dict=True)[1]["H0"]
        for step in (-1e-4, 1e-4)
    )
    in_h0 = log_pdf(model_of({"source": source}), rest | {"H0": (low + high) / 2})
    assert in_h0 == pytest.approx(expected + math.log(2e-4 / (high - low)), abs=0.06)


def test_a_curved_and_bounded_chain_keeps_its_shape_and_norm(tmp_path):
    rng = np.random.default_rng(3)
    x = np.abs(rng.normal(size=20_000))
    source = save(tmp_path, {"x": x, "y": rng.normal(x**2, 0.3)}, ranges={"x": (0, None)})
    likelihood = {"prior": {"class": "cosmogain.probes.Posterior", "source": source}}
    model = get_model({"likelihood": likelihood, "params": {"x": FREE, "y": FREE}})
    for x, y in (0.3, 0.1), (1.0, 1.2), (1.6, 2.4):
        expected = math.log(2) + norm.logpdf(x) + norm.logpdf(y, x**2, 0.3)
        assert log_pdf(model, {"x": x, "y": y}) == pytest.approx(expected, abs=0.1)
    assert log_pdf(model, {"x": -0.1, "y": 0.0}) == -math.inf
    grid = np.stack(np.meshgrid(np.arange(0.01, 5, 0.02), np.arange(-2, 25, 0.05)), axis=-1)
    assert np.exp(stored_posterior(source).density.log_pdf(grid)).sum() * 0.02 * 0.05 == pytest.approx(
        1, abs=0.01
    )


@pytest.mark.parametrize(
    ("options", "params", "message"),
    [
        ({}, {"omk": FREE}, "omk = 0.*set `model: olcdm`"),
        ({}, {"w": -0.9}, "w = -1.*set `model: wcdm`"),
        ({"model": "olcdm"}, {"omk": FREE, "w": FREE}, "w = -1.*a chain of this run's model"),
        ({"model": "olcdm"}, {}, "varies omk"),
        ({"model": "wcdm"}, {"w": -1}, "varies w"),
        ({"source": "wmap9"}, {"mnu": 0.06}, "mnu = 0,"),
        ({}, {"mnu": FREE}, "mnu = 0.06"),
        ({"model": "ocdm"}, {}, "olcdm"),
        ({"source": "plank2015"}, {}, "planck2015"),
        ({"source": "no/such/chain"}, {}, "no/such/chain"),
        ({"parameters": ["omk"]}, {}, "planck2015 in lcdm"),
        ({"parameters": "H0"}, {}, r"is a list.*\[H0\]"),
    ],
)
def test_refusals(options, params, message):
    with pytest.raises(LoggedError, match=message):
        model_of(options, **params)


def test_a_chain_has_its_own_model(gaussian_chain):
    with pytest.raises(LoggedError, match="a chain of this run's model"):
        model_of({"source": gaussian_chain}, omk=FREE)
    with pytest.raises(LoggedError, match="`model` chooses a built-in"):
        model_of({"source": gaussian_chain, "model": "olcdm"}, omk=FREE)


def test_a_chain_in_omegam_is_a_density_in_the_variables_of_the_run(tmp_path):
    mean, sd = [70, 0.3], [3, 0.03]
    draws = np.random.default_rng(4).normal(mean, sd, (20_000, 2))
    likelihood = {"prior": {"class": "cosmogain.probes.Posterior"}}
    likelihood["prior"]["source"] = save(tmp_path, {"H0": draws[:, 0], "omegam": draws[:, 1]})
    own = get_model({"likelihood": likelihood, "params": {"H0": FREE, "omegam": FREE}})
    physical = {"H0": FREE, "ombh2": 0.022, "omch2": FREE}
    other = get_model({"likelihood": likelihood, "params": physical, "theory": FAST})
    expected = norm.logpdf([72, 0.31], mean, sd).sum()
    assert log_pdf(own, {"H0": 72, "omegam": 0.31}) == pytest.approx(expected, abs=0.05)
    omch2 = 0.31 * 0.72**2 - 0.022 - 0.06 / 93.14
    assert log_pdf(other, {"H0": 72, "omch2": omch2}) == pytest.approx(
        expected - 2 * math.log(0.72), abs=0.05
    )
