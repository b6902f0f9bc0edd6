"""The model of Shear, against pyccl."""

import fitsio
import numpy as np
import pyccl
import pytest
from cobaya import get_model, run
from cobaya.log import LoggedError
from probes.shear.shear_files import survey, two_point
from probes.structure import COSMOLOGIES, FAST, PLANCK, chi2, model_of
from scipy.interpolate import CubicSpline

from cosmogain.chains import load
from cosmogain.probes import DESY3, KiDS1000
from cosmogain.probes.shear.limber import Limber
from cosmogain.theory import Fast

COSMOLOGY = {"H0": 70, "ombh2": 0.0225, "omch2": 0.115, "As": 2e-9, "ns": 0.96}
DZ, M = [0.03, -0.02, 0.015, -0.025], [0.01, -0.03, -0.01, -0.05]
PRIORS = {"shifts": {"mean": DZ[:3], "sigma": [0] * 3}, "calibration": {"mean": M[:3], "sigma": [0] * 3}}


def ccl_cosmology(p, model=None, **camb):
    """With a model, on its theory's spectrum."""
    h = p["H0"] / 100
    own = {"h": h, "Omega_b": p["ombh2"] / h**2, "Omega_c": p["omch2"] / h**2, "A_s": p["As"], "n_s": p["ns"]}
    own |= {"m_nu": 0.06, "mass_split": "single", "w0": p.get("w", -1), "Omega_k": p.get("omk", 0)}
    if model is None:
        camb = {"halofit_version": "takahashi", "kmax": 30, **camb}
        return pyccl.Cosmology(**own, matter_power_spectrum="camb", extra_parameters={"camb": camb})
    k, z, power = model.provider.get_Pk_grid()
    return pyccl.CosmologyCalculator(
        **own, pk_nonlin={"a": 1 / (1 + z[::-1]), "k": k, "delta_matter:delta_matter": power[::-1]}
    )


def ccl_correlations(cosmology, z, counts, rows, shifts, biases, amplitude, slope):
    fine = np.linspace(0, min(z[-1] + 0.05, 4), 1000)
    alignment = fine, amplitude * ((1 + fine) / 1.62) ** slope
    tracers = []
    for bin, shift in zip(counts, shifts, strict=True):
        density = np.nan_to_num(CubicSpline(np.r_[0, z], np.r_[0, bin], extrapolate=False)(fine - shift))
        tracers.append(pyccl.WeakLensingTracer(cosmology, dndz=(fine, density), ia_bias=alignment))
    ell, theta = np.r_[2:30, np.geomspace(30, 3e5, 120)], np.geomspace(0.4, 400, 200)
    found = np.zeros(len(rows))
    for i, j in {*zip(rows["BIN1"] - 1, rows["BIN2"] - 1, strict=True)}:
        spectrum = pyccl.angular_cl(
            cosmology, tracers[i], tracers[j], ell, limber_integration_method="spline"
        )
        for minus, kind in enumerate(["GG+", "GG-"]):
            xi = pyccl.correlation(cosmology, ell=ell, C_ell=spectrum, theta=theta / 60, type=kind)
            disc = CubicSpline(theta, 2 * theta * xi * (1 + biases[i]) * (1 + biases[j])).antiderivative()
            here = (rows["BIN1"] == i + 1) & (rows["BIN2"] == j + 1) & (rows["minus"] == minus)
            low, high = rows["ANGLEMIN"][here], rows["ANGLEMAX"][here]
            found[here] = (disc(high) - disc(low)) / (high**2 - low**2)
    return found


def published(path, tables, sources):
    plus, minus = (fitsio.read(path, table) for table in tables)
    rows = np.zeros(len(plus) + len(minus), survey().rows.dtype)
    for name in {*rows.dtype.names} & {*plus.dtype.names}:
        rows[name] = np.r_[plus[name], minus[name]]
    rows["minus"][len(plus) :] = True
    if "ANGLEMIN" not in plus.dtype.names:
        edges = np.geomspace(0.5, 300, 10)
        rows["ANGLEMIN"], rows["ANGLEMAX"] = np.resize(edges[:-1], len(rows)), np.resize(edges[1:], len(rows))
    table = fitsio.read(path, sources)
    return table["Z_MID"], [table[name] for name in table.dtype.names if name.startswith("BIN")], rows


def case(name, request):
    """The probe, its nuisance parameters, and the arguments of `ccl_correlations`."""
    if name == "Shear":
        data = survey()
        file = two_point(request.getfixturevalue("tmp_path") / "a.fits", data)
        options, params = (
            {"file": file, "alignments": "nla_z", **PRIORS},
            {"shear_A_IA": -1.5, "shear_eta_IA": 1},
        )
        return options, params, (data.z, data.counts, data.rows, DZ[:3], M[:3], -1.5, 1)
    folder = request.getfixturevalue("real_data")
    if name == "DESY3":
        params = {"DESY3_A_IA": 1.2, "DESY3_eta_IA": 2.0}
        params |= {
            f"DESY3_{s}{n}": v for s, values in [("dz", DZ), ("m", M)] for n, v in enumerate(values, 1)
        }
        return {}, params, (*published(folder / DESY3.file, ["xip", "xim"], "nz_source_des"), DZ, M, 1.2, 2)
    # KiDS gives the means of its own uncorrelated parameters, to three decimals.
    scores, means = np.array([1.5, -1, 0.5, 2, -1.5]), [0, -0.181, -1.110, -1.395, 1.265]
    shifts = np.linalg.cholesky(np.loadtxt(folder / "kids1000/SOM_cov_multiplied.asc")) @ (scores + means)
    params = {"KiDS1000_A_IA": 1.0} | {f"KiDS1000_dz_u{n}": float(u) for n, u in enumerate(scores, 1)}
    return (
        {"feedback": False},
        params,
        (*published(folder / KiDS1000.file, ["xiP", "xiM"], "NZ_SOURCE"), shifts, [0] * 5, 1, 0),
    )


@pytest.mark.parametrize("spectrum", ["same", "its own"])
@pytest.mark.parametrize("name", ["Shear", "DESY3", "KiDS1000"])
def test_agrees_with_pyccl(name, spectrum, request):
    options, nuisance, arguments = case(name, request)
    model = model_of({name: options}, COSMOLOGY | nuisance)
    model.add_requirements({"Pk_grid": {"z": np.linspace(0, 4.2, 43), "k_max": 30}})
    model.loglike({})
    probe = model.likelihood[name]
    expected = ccl_correlations(ccl_cosmology(COSMOLOGY, model if spectrum == "same" else None), *arguments)
    theirs = probe.data.residual(expected)
    distance, shift = np.sum((probe.last_residual - theirs) ** 2), np.sum(probe.last_residual**2 - theirs**2)
    print(f"{name}, {spectrum} spectrum: Δξ C⁻¹ Δξ = {distance:.4f}; χ² differs by {shift:.3f}")
    assert distance < 0.1


@pytest.mark.parametrize("theory", ["camb", "cosmogain.theory.CCL"])
def test_other_theories_agree(theory, request):
    options, nuisance, _ = case("Shear", request)
    residuals = []
    for name in (FAST, theory):
        model = model_of({"Shear": {**options, "k_max": 10}}, COSMOLOGY | nuisance, name)
        model.loglike({})
        residuals.append(model.likelihood["Shear"].last_residual)
    assert np.sum(np.subtract(*residuals) ** 2) < 0.1


def test_shifts_are_those_of_the_distribution(tmp_path):
    data = survey()
    data.counts *= data.z > 0.1
    shifts = {"mean": [0.04] * 3, "sigma": [0] * 3}
    params = COSMOLOGIES["closed_w"] | {"shear_A_IA": 2}
    shifted = chi2("Shear", params, file=two_point(tmp_path / "a.fits", data), shifts=shifts)
    data.counts = np.roll(data.counts, 2, axis=1)
    assert shifted == pytest.approx(
        chi2("Shear", params, file=two_point(tmp_path / "b.fits", data)), rel=1e-3
    )


def test_a_thin_plane_of_sources_moves_smoothly(tmp_path):
    data = survey(bins=1)
    data.z = np.linspace(0.99, 1.01, 41)
    data.counts = np.exp(-0.5 * ((data.z[None] - 1) / 0.002) ** 2)
    options = {"alignments": "none", "shifts": {"mean": [0], "sigma": [0.01]}}
    model = model_of({"Shear": {"file": two_point(tmp_path / "a.fits", data), **options}})
    probe, first = model.likelihood["Shear"], []
    for shift in np.linspace(0, 0.02, 9):
        model.loglike([shift])
        first.append(probe.predict(**probe.current_state["params"])[0])
    assert np.diff(first) == pytest.approx(np.diff(first).mean(), rel=0.02)


def test_nuisance_steps_repeat_no_cosmology(tmp_path, monkeypatch):
    calls = []

    def count(owner, name):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args, **more: calls.append(name) or original(*args, **more))

    count(Fast, "solve")
    count(Limber, "lenses")
    options = {
        "file": two_point(tmp_path / "a.fits", survey()),
        "shifts": {"mean": [0] * 3, "sigma": [0.01] * 3},
    }
    model = model_of({"Shear": options}, PLANCK | {"ns": {"prior": {"min": 0.9, "max": 1}}})
    points = [
        [ns, *np.random.default_rng(n).normal(0, 0.01, 4)] for n, ns in enumerate([0.96, 0.96, 0.97, 0.96])
    ]
    values = [model.loglike(point, return_derived=False) for point in points]
    assert calls == ["solve", "lenses"] * 2 and len(set(values)) == 4
    assert values[3] == model_of({"Shear": options}, PLANCK | {"ns": 0.96}).loglike(points[3][1:])[0]
    blocks, _ = model.get_param_blocking_for_sampler()
    assert sorted(map(len, blocks)) == [1, 4]


def test_both_surveys_in_one_run(real_data):
    model = model_of({"DESY3": {}, "KiDS1000": {}}, COSMOLOGY)
    assert [probe.data.keep.sum() for probe in model.likelihood.values()] == [227, 225]
    priors = dict(zip(model.parameterization.sampled_params(), model.prior.pdf, strict=True))
    assert len(priors) == 17 and priors["KiDS1000_A_IA"].support() == (-6, 6)
    assert (priors["DESY3_m4"].mean(), priors["DESY3_dz2"].std()) == pytest.approx((-0.0369, 0.015))
    found = model.loglikes([prior.mean() for prior in priors.values()], return_derived=False)
    assert all(200 < -2 * value < 300 for value in found)


def test_probes_share_neither_parameters_nor_data(tmp_path):
    first, copy = (two_point(tmp_path / name, survey()) for name in ("a.fits", "copy.fits"))
    second = two_point(tmp_path / "b.fits", survey(angles=5))

    def both(**options):
        return model_of({"Shear": {"file": first}, "shear.likelihoods.Shear": options})

    assert both(file=second, prefix="b_").prior.d() == 2
    with pytest.raises(LoggedError, match="would share shear_A_IA"):
        both(file=second)
    with pytest.raises(LoggedError, match=r"a\.fits twice"):
        both(file=first, prefix="b_")
    with pytest.raises(LoggedError, match=r"the file with SHA-256 \w+ twice"):
        both(file=copy, prefix="b_")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"file": None}, "`file` must name"),
        ({"alignments": "tatt"}, "Unknown alignments 'tatt'"),
        ({"angular_bins": "linear"}, "Unknown angular_bins"),
        ({"prefix": "my survey"}, "`prefix` starts"),
        ({"shifts": [0.01, 0.01, 0.01]}, "must be a mapping"),
        ({"shifts": {"mean": [0, 0], "sigma": [0.01, 0.01]}}, "has 2 numbers, but there are 3 bins"),
        ({"shifts": {"mean": [0] * 3, "sigma": [0.01]}}, "as long as"),
        ({"shifts": {"means": [0] * 3, "sigma": [0.01] * 3}}, "Did you mean 'mean'"),
        ({"shifts": {"mean": [0] * 3, "covariance": [[1e-4]]}}, "3 x 3 covariance"),
        ({"shifts": {"mean": [0] * 3, "covariance": "absent.txt"}}, "absent.txt"),
        ({"calibration": {"mean": [1.0] * 3, "sigma": [0.01] * 3}}, "between −0.5 and 0.5"),
        ({"params": {"shear_m1": 0}}, "the run's own `params`"),
    ],
)
def test_bad_options(tmp_path, options, message):
    with pytest.raises(LoggedError, match=message):
        model_of({"Shear": {"file": two_point(tmp_path / "a.fits", survey()), **options}})


def by_default(likelihood, params, theory=FAST, **extra_args):
    """A model of these `Shear` probes, with the theory's own default non-linear model."""
    likelihood = {name: {"class": "cosmogain.probes.Shear", **more} for name, more in likelihood.items()}
    info = {"theory": {theory: {"extra_args": extra_args}}, "likelihood": likelihood, "params": params}
    return get_model(info)


def residual(model, name):
    model.loglike(dict.fromkeys(model.parameterization.sampled_params(), 0.0))
    return model.likelihood[name].last_residual


@pytest.fixture
def two_surveys(tmp_path):
    gas = {"file": two_point(tmp_path / "a.fits", survey()), "feedback": True, "k_max": 10}
    return {"gas": gas}, {"plain": {"file": two_point(tmp_path / "b.fits", survey(angles=5)), "prefix": "b_"}}


def test_feedback_is_cambs_hmcode_by_default(two_surveys):
    gas, _ = two_surveys
    ours, exact, weaker = (
        residual(by_default(gas, PLANCK | {"HMCode_logT_AGN": heating}, theory), "gas")
        for theory, heating in [(FAST, 8.2), ("camb", 8.2), (FAST, 7.4)]
    )
    assert np.sum((ours - exact) ** 2) < 0.1 and np.sum((ours - weaker) ** 2) > 10


def test_a_probes_spectrum_does_not_depend_on_its_companions(two_surveys):
    (gas, plain), heated = two_surveys, PLANCK | {"HMCode_logT_AGN": 8.2}
    together = by_default(gas | plain, heated | {"tau": 0.06})
    together.add_requirements({"Cl": {"tt": 100}})
    assert residual(together, "gas") == pytest.approx(residual(by_default(gas, heated), "gas"), abs=1e-6)
    assert residual(together, "plain") == pytest.approx(
        residual(by_default(plain, PLANCK), "plain"), abs=1e-6
    )


def test_feedback_says_what_it_needs(two_surveys):
    gas, plain = two_surveys
    with pytest.raises(LoggedError, match="so plain would get this feedback too"):
        by_default(gas | plain, PLANCK, "camb")
    assert by_default(gas | plain, PLANCK, "camb", halofit_version="mead2020_feedback").prior.d() == 3
    with pytest.raises(LoggedError, match="but camb has takahashi"):
        by_default(gas, PLANCK, "camb", halofit_version="takahashi")
    with pytest.raises(LoggedError, match="use the theory `camb`"):
        by_default(gas, PLANCK, "cosmogain.theory.CCL")
    with pytest.raises(LoggedError, match="Replace shear_A_bary by HMCode_logT_AGN"):
        by_default(gas, PLANCK | {"shear_A_bary": 2.8})


@pytest.mark.parametrize("for_all", [False, True])
def test_feedback_is_a_nuisance_unless_the_whole_run_has_it(two_surveys, tmp_path, for_all):
    info = {
        "theory": {FAST: {"extra_args": {"halofit_version": "mead2020_feedback"} if for_all else {}}},
        "likelihood": {"cosmogain.probes.Shear": two_surveys[0]["gas"]},
        "params": PLANCK | {"ns": {"prior": [0.9, 1.0]}},
        "sampler": {"mcmc": {"max_samples": 60, "seed": 1, "measure_speeds": False, "oversample_power": 0}},
    }
    run(info | {"output": str(tmp_path / "run")})
    cosmological = load(tmp_path / "run").cosmological
    assert "ns" in cosmological and ("HMCode_logT_AGN" in cosmological) == for_all
