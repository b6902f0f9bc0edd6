"""What a study takes from a probe beside ln L."""

import numpy as np
import pytest
from cosmologies import BACKGROUND, log_like, model_of
from probes.supernovae.test_supernovae import Survey

from cosmogain.posteriors.stored import stored_posterior
from cosmogain.probes.cosmomc import DatasetFile
from cosmogain.probes.supernovae.alpha_beta import AlphaBetaPlane
from cosmogain.probes.supernovae.hubble_diagram import HubbleDiagram
from cosmogain.probes.supernovae.samples import read_dataset


def gaps(likelihood, within=10):
    """ln L + |r|² / 2 in open wCDM, wherever ln L is near enough to its peak to matter."""
    model = model_of(likelihood, [*BACKGROUND, "omk", "w"])
    (probe,) = model.likelihood.values()
    found = []
    for h0, omch2, omk, w in np.random.default_rng(0).normal(
        [68, 0.115, 0, -1], [2, 0.02, 0.03, 0.15], (300, 4)
    ):
        value = log_like(model, H0=h0, omch2=omch2, omk=omk, w=w)
        found.append((value, value + probe.last_residual @ probe.last_residual / 2))
    values, gap = np.array(found).T
    near = values > values.max() - within
    assert near.sum() > 30
    return gap[near], probe.residual_approximation


@pytest.mark.parametrize("likelihood", ["Union3", {"JLA": {"dataset": "binned"}}, "BAO"])
def test_exact_residuals(real_data, likelihood):
    gap, approximation = gaps(likelihood, within=1e4)
    assert np.ptp(gap) < 1e-8 and approximation is None


def test_marginalised_snls(real_data):
    gap, approximation = gaps("SNLS")
    assert gap.std() < 0.05 and "approximation" in approximation


def test_the_gaussian_approximation_is_of_second_order(tmp_path):
    plane = AlphaBetaPlane(HubbleDiagram(read_dataset(DatasetFile(Survey(tmp_path).path))))
    factor, best = plane.gaussian_factor(), plane.best
    step = np.append(0, np.random.default_rng(0).normal(0, 0.01, best.size - 1))

    def gap(size):
        v = best + size * step
        return plane.log_integral(v) + np.sum((factor @ v) ** 2) / 2

    assert (gap(0.2) - gap(0)) / (gap(0.1) - gap(0)) == pytest.approx(8, rel=0.1)


@pytest.mark.parametrize("dataset", ["pre_desi", "desi_dr2"])
def test_relative_bao(dataset):
    """What is left is the prior's volume, which goes as the best r_drag."""
    gap, approximation = gaps({"BAO": {"dataset": dataset, "free_rdrag": True}})
    assert gap.std() < 0.05 and "best fit" in approximation


def test_sampled_alpha_and_beta_have_no_residual(tmp_path):
    model = Survey(tmp_path).model(sample_alpha_beta=True)
    log_like(model, alpha=0.14, beta=3.1)
    assert model.likelihood["cosmogain.probes.JLA"].last_residual is None


def test_the_files_of_a_users_sample(tmp_path):
    (probe,) = Survey(tmp_path).model().likelihood.values()
    assert sorted(probe.files) == sorted(tmp_path.resolve().iterdir())


def test_the_files_of_a_published_set(real_data):
    (probe,) = model_of("Union3").likelihood.values()
    assert sorted(probe.files) == sorted((real_data / "union3").iterdir())


def test_the_files_and_citations_of_a_prior(real_chains):
    names = {path.name for path in stored_posterior(str(real_chains / "planck_des/Planck18TTTEEE")).files}
    assert {"Planck18TTTEEE_8.txt", "Planck18TTTEEE.ranges"} < names and not any(
        "DES" in name for name in names
    )
    built_in = stored_posterior("planck2018")
    assert "1807.06209" in built_in.bibtex and all(path.is_file() for path in built_in.files)
