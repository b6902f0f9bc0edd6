"""A parameter may be named like a weight, a likelihood or a term of χ²."""

import h5py
import numpy as np
import pytest
from getdist import MCSamples

from cosmogain import stats
from cosmogain.chains import load
from cosmogain.common.errors import InputError

Z = np.random.default_rng(0).standard_normal((3, 2000))
COSMOLOGY = {"H0": 68 + Z[0], "omegam": 0.3 + 0.02 * Z[1]}
CHI2 = Z[0] ** 2 + Z[1] ** 2
NAMES = ["logL", "logP", "count", "mult"]


@pytest.mark.parametrize("read", [load, stats.as_samples])
@pytest.mark.parametrize("name", [*NAMES, "log10L", "lnP"])
@pytest.mark.parametrize("mixing", [0, 2])
def test_values_that_cannot_have_the_role_are_asked_about(read, name, mixing):
    with pytest.raises(InputError, match=f"what is the column {name}"):
        read(COSMOLOGY | {name: 44 + 0.3 * (Z[2] + mixing * Z[0])})


@pytest.mark.parametrize("name", NAMES)
def test_the_answer_settles_it(name):
    assert name in load(COSMOLOGY | {name: 44 + Z[2]}, columns={name: "parameter"}).sampled


@pytest.mark.parametrize(
    ("name", "values", "beside"),
    [("count", Z[2], {}), ("mult", 5 + Z[2], {"weight": np.ones(2000)}), ("logL", 44 + Z[2], {"chi2": CHI2})],
)
def test_it_is_a_parameter_where_that_is_plain(name, values, beside):
    chain = load(COSMOLOGY | {name: values} | beside)
    assert name in chain.sampled
    assert np.ptp(chain.weights) == 0


@pytest.mark.parametrize("hidden", [0, 1, 20])
def test_the_true_roles_are_still_read(hidden):
    rng = np.random.default_rng(1)
    ln_l, repeats = -(CHI2 + (rng.standard_normal((hidden, 2000)) ** 2).sum(0)) / 2, rng.geometric(0.5, 2000)
    for weights in (repeats, repeats / repeats.sum()):
        chain = load(COSMOLOGY | {"logL": ln_l, "count": weights}, burn_in=0)
        assert chain.log_likelihood == pytest.approx(ln_l)
        assert chain.weights == pytest.approx(weights)
    fractions = repeats * rng.uniform(0.5, 1, 2000)
    assert load({"mult": fractions, "logL": ln_l} | COSMOLOGY, burn_in=0).weights == pytest.approx(fractions)


def in_format(format, folder, name, values):
    rows = np.column_stack([np.ones(2000), (CHI2 + Z[2] ** 2) / 2, *COSMOLOGY.values(), values])
    if format == "getdist":
        return MCSamples(samples=rows[:, 2:], loglikes=rows[:, 1], names=[*COSMOLOGY, name])
    if format == "emcee":
        with h5py.File(folder / "run.h5", "w") as file:
            group = file.create_group("mcmc")
            group.attrs.update(iteration=200, names=[*COSMOLOGY, name])
            group["chain"], group["log_prob"] = rows[:, 2:].reshape(200, 10, 3), -rows[:, 1].reshape(200, 10)
        return folder / "run.h5"
    if format == "MontePython":
        lines = (f"data.parameters['{n}'] = [1, None, None, 1, 1, 'cosmo']\n" for n in (*COSMOLOGY, name))
        (folder / "log.param").write_text("".join(lines))
        np.savetxt(folder / "2020-01-01_100__1.txt", rows)
        return folder
    names = " ".join(f"cosmological_parameters--{n}" for n in (*COSMOLOGY, name))
    np.savetxt(folder / "run.txt", np.c_[rows[:, 2:], -rows[:, 1]], header=f"{names} post", comments="#")
    return folder / "run.txt"


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("format", ["getdist", "emcee", "MontePython", "CosmoSIS"])
def test_a_format_that_calls_it_a_parameter_is_believed(tmp_path, format, name):
    chain = load(in_format(format, tmp_path, name, 44 + Z[2]), burn_in=0)
    assert chain.column(name).mean() == pytest.approx(44, abs=0.1)
    assert np.ptp(chain.weights) == 0


@pytest.mark.parametrize(
    "columns",
    [
        {"chi2_red": CHI2 / 30},
        {"chi2": CHI2, "chi2_red": CHI2 / 30},
        {"chi2_dof": CHI2 / 30, "chi2": CHI2},
        {"chi2": CHI2, "chi2_per_point": CHI2 / 30},
    ],
)
def test_a_reduced_chi2_is_no_likelihood(columns):
    chain = load(COSMOLOGY | columns)
    assert (chain.names, chain.likelihoods) == (tuple(COSMOLOGY), ())


def test_the_terms_beside_it_are_kept():
    terms = {"chi2": CHI2, "chi2_bao": Z[0] ** 2, "chi2_sn": Z[1] ** 2, "chi2_red": CHI2 / 30}
    assert load(COSMOLOGY | terms).likelihoods == ("bao", "sn")
