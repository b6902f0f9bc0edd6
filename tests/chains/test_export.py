"""A `Chain` by name, as a summary, and as the objects of other libraries."""

import numpy as np
import pytest
from chain_files import markov, write_cobaya
from hypothesis import given, settings
from hypothesis import strategies as st

from cosmogain.chains import Chain, load
from cosmogain.common.errors import InputError
from cosmogain.parameters import CONVERSIONS, completed


@pytest.fixture(scope="module")
def chain(tmp_path_factory):
    return load(write_cobaya(tmp_path_factory.mktemp("run") / "run", [markov(3000, 0), markov(2000, 1)]))


def test_a_parameter_by_any_name(chain):
    assert chain["omegabh2"] is chain["ombh2"] and "h0" in chain and "tau" not in chain
    assert chain["omegab"] == pytest.approx(chain["ombh2"] / (chain["H0"] / 100) ** 2)
    assert chain[["H0", "omegab"]].shape == (len(chain), 2) and list(chain) == list(chain.names)
    for key, message in {"omch": "Did you mean 'omch2'", "mnu": "fixed at 0.06", 0: "names"}.items():
        with pytest.raises(InputError, match=message):
            chain[key]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.sets(st.sampled_from(sorted({name for each in CONVERSIONS for name in (each.name, *each.needs)}))))
def test_whatever_follows_from_some_columns_is_right(names):
    x = 1 + 0.01 * np.random.default_rng(0).standard_normal((7, 5))
    keys = "H0", "ombh2", "omch2", "mnu", "logA", "sigma8", "rdrag"
    truth = completed(dict(zip(keys, x * np.c_[[67, 0.022, 0.12, 0.1, 3, 0.8, 147]], strict=True)))
    some = Chain("some", "arrays", {name: truth[name] for name in names}, np.ones(5), (5,))
    for name in filter(some.__contains__, truth):
        assert some[name] == pytest.approx(truth[name], rel=1e-9, abs=0)
    assert "S8" in some or not names >= {"sigma8", "ombh2", "omch2", "mnu", "H0"}


def test_getdist_agrees_with_the_summary(chain):
    theirs, ours = chain.to_getdist(), chain.summary()
    assert theirs.getMeans() == pytest.approx(ours["mean"].to_numpy())
    assert np.sqrt(theirs.getVars()) == pytest.approx(ours["std"].to_numpy())
    assert theirs.confidence("H0", 0.025, upper=True) == pytest.approx(ours.loc["H0", "upper_95"], abs=0.02)
    assert theirs.getParamNames().getDerivedNames() == ["omegam"] and theirs.ranges.getUpper("H0") == 100
    assert len(theirs.getSeparateChains()) == 2


@pytest.mark.parametrize("convert", [Chain.to_getdist, Chain.to_dataframe])
def test_there_and_back(chain, convert):
    back = load(convert(chain), burn_in=0)
    assert (back.names, back.lengths, back.kind) == (chain.names, chain.lengths, "mcmc")
    for field in ("values", "weights", "log_posterior"):
        assert getattr(back, field) == pytest.approx(getattr(chain, field))


def test_names_stay_text():
    odd = load({"<b>a b*": markov(500)[:, 0]})
    assert "<b>" not in odd._repr_html_() and "&lt;b&gt;" in odd._repr_html_()
    assert odd.to_getdist().getParamNames().list() == ["<b>a_b_"]
