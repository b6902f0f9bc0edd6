"""What a study's targets share, when it draws more, and what it says meanwhile."""

import io

import numpy as np
import pytest
from cobaya.likelihood import Likelihood
from cobaya.theory import Theory
from linear_problem import BOX, linear

from cosmogain.common.mpi import MPIPool
from cosmogain.common.progress import time_left
from cosmogain.common.results import TooFewSamples, Withheld
from cosmogain.stats import thresholds
from cosmogain.stats.tension.run import Runs
from cosmogain.study.evaluator import Evaluators
from cosmogain.study.importance.stages import sample
from cosmogain.study.plan.targets import Targets
from cosmogain.study.run import run_study
from cosmogain.study.schema import parse_study
from cosmogain.study.store.pieces import Pieces

CALLS = []


class Spectra(Theory):
    params = {"x": None, "y": None}  # noqa: RUF012

    def calculate(self, state, want_derived=True, **params):
        state["Cl"] = np.array([params["x"], params["y"]])

    def get_Cl(self):
        return self.current_state["Cl"]


class Costly(Likelihood):
    sociable: bool = False

    def get_requirements(self):
        return {"Cl": {"tt": 2}}

    def logp(self, **_):
        CALLS.append(1)
        shift = 0.05 * self.sociable * len(self.provider.model.likelihood)
        return -0.5 * np.sum((self.provider.get_Cl() - shift) ** 2) / 0.2**2


def sampled(folder, sets, **costly):
    probes = {"A": {"class": f"{__name__}.Costly", **costly}, "B": linear(0.3, 1, x=1)}
    spec = parse_study(
        {
            "probes": probes | {"twin": probes["A"]},
            "box": {"params": BOX},
            "theory": {f"{__name__}.Spectra": {}},
            "effective_samples": 1500,
        }
    )
    targets, models = [Targets(spec).in_box(spec.models[0], names) for names in sets], Evaluators()
    CALLS.clear()
    found = sample(spec, targets, models, MPIPool(), Pieces(folder))
    return [(found[target], models.evaluator(target)) for target in targets], len(CALLS)


@pytest.mark.parametrize("sociable", [False, True])
def test_shared_draws_have_the_values_of_their_own_model(tmp_path, sociable):
    alone = sampled(tmp_path / "alone", [["A", "B"]], sociable=sociable)[1]
    runs, calls = sampled(tmp_path / "all", [["A", "B"], ["A"], ["twin"]], sociable=sociable)
    assert sociable or calls < 1.7 * alone
    draws, evaluator = runs[1]
    assert runs[2][0] is draws and any(stage.borrowed for stage in draws.stages)
    again = evaluator(np.vstack([stage.to_evaluate for stage in draws.stages])[::17])
    for kept, fresh in zip(draws.evaluated, again, strict=True):
        assert kept[::17] == pytest.approx(fresh)


def test_a_noisy_tension_gets_more_samples_and_a_plain_agreement_does_not(tmp_path, monkeypatch):
    monkeypatch.setattr(thresholds, "TENSION_SAMPLING_ERROR", 1e-4)
    monkeypatch.setattr(thresholds, "TENSION_SAMPLING_SHARE", 0)
    study = {
        "probes": {name: linear(value, 1, x=1) for name, value in {"A": 0, "B": 4, "C": 0.5}.items()},
        "box": {"params": {"x": BOX["x"]}},
        "pairs": [["A", "B"], ["A", "C"]],
        "effective_samples": 500,
    }
    results = run_study(study, tmp_path)
    sizes = {row["probe"]: row["effective_samples"] for row in results["evidences"]}
    assert min(sizes["A"], sizes["B"]) >= 2000 > sizes["C"]
    assert results["pairs"][0]["tension"]["n_sigma"] == pytest.approx(4 / np.sqrt(2), abs=0.15)


@pytest.mark.parametrize(
    ("refusal", "raised"), [(TooFewSamples("Too noisy."), True), (Withheld("Run it for longer."), False)]
)
def test_the_kind_of_a_refusal_asks_for_samples_whatever_its_words(tmp_path, monkeypatch, refusal, raised):
    def refuse(*_):
        raise refusal

    monkeypatch.setattr(Runs, "require", refuse)
    probes = {"A": linear(0, 1, x=1), "B": linear(1, 1, x=1)}
    study = {"probes": probes, "box": {"params": {"x": BOX["x"]}}, "effective_samples": 500}
    results = run_study(study, tmp_path)
    assert results["pairs"][0]["tension"] is None
    assert [row["effective_samples"] >= 4000 for row in results["evidences"]] == [raised] * 2


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_is_shown_only_on_a_terminal(monkeypatch, terminal):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr("sys.stderr", stream)
    assert MPIPool(progress=True).map(abs, [-1, -2], "Statistics") == [1, 2]
    assert ("Statistics" in stream.getvalue()) if terminal else not stream.getvalue()


def test_the_time_left():
    assert [time_left(1, 0.5), time_left(12, 0.5), time_left(60, 0.2)] == [
        "",
        "about 15 s left",
        "about 4 min left",
    ]
