"""Made-up rows of a study, their posteriors, and the report on them."""

from dataclasses import fields, replace
from types import SimpleNamespace

import numpy as np
import pytest

from cosmogain.common.results import Measured, Withheld
from cosmogain.report.document import DataFile, Provenance
from cosmogain.stats import Concordance, Gain, Samples
from cosmogain.study.analyses.base import Results
from cosmogain.study.analyses.evidences import BoxEvidence, EvidenceRow
from cosmogain.study.analyses.not_paired import NotPaired
from cosmogain.study.analyses.pairs import Pair
from cosmogain.study.analyses.ranking import Ranked
from cosmogain.study.analyses.steps.gain import UpdateGain
from cosmogain.study.analyses.steps.mocks import Mocks
from cosmogain.study.analyses.steps.shapelets import ShapeletGain
from cosmogain.study.analyses.summary import Marginal, PosteriorSummary
from cosmogain.study.analyses.updates import Update
from cosmogain.study.results import as_report

APPROXIMATION = "cmb is a Gaussian approximation to a ΛCDM posterior."


def filled(kind, values, more):
    """A result whose fields are taken out of `more`, or else are `values` or None."""
    return kind(**{field.name: more.pop(field.name, values.get(field.name)) for field in fields(kind)})


def posterior(omegam, spread, s8, names=("omegam", "sigma8")):
    rng = np.random.default_rng(0)
    matter = omegam * np.exp(spread * rng.standard_normal(1500))
    sigma8 = s8 * (matter / 0.3) ** -0.5 * np.exp(0.025 * rng.standard_normal(1500))
    values = np.column_stack([matter, sigma8])
    return SimpleNamespace(
        evaluator=SimpleNamespace(names=(), derived=names, theory_inputs=()),
        target=SimpleNamespace(stored=None),
        notes=(),
        samples=lambda asked: Samples(values[:, : len(names)], names=names).select(asked),
    )


POSTERIORS = {
    "cmb": posterior(0.32, 0.04, 0.85),
    "shear": posterior(0.3, 0.4, 0.74),
    "joint": posterior(0.3, 0.025, 0.81),
    "geometric": posterior(0.3, 0.025, 0.81, names=("omegam",)),
}


class MadeUp:
    approximation = APPROXIMATION

    @staticmethod
    def update(probe, bits=1.2345678901234567, before=(), after=(), notes=(), **more):
        gaussian = 1.05 * (bits or 1)
        gain = {"bits": bits, "bits_err": 0.012, "estimator": "likelihood", "gaussian_reliable": True}
        gain |= {"gaussian_bits": gaussian, "expected_bits": 1.5, "surprise_bits": gaussian - 1.5}
        gain |= {"sigma_bits": 0.5, "p_value": 0.00019, "n_sigma": 3.73}
        found = UpdateGain(filled(Gain, gain, more), dict(before), PosteriorSummary("", 0, 0, dict(after)))
        labels = {
            "model": "lcdm",
            "prior": "cmb",
            "kind": "probe",
            "chain": "geometric",
            "prior_chain": "cmb",
        }
        return Update(probe=probe, found=found, notes=tuple(notes), **labels | more)

    @staticmethod
    def shapelets(bits, reliable=True):
        return ShapeletGain(Measured(bits, 0.03), reliable)

    @staticmethod
    def pair(a, b, ln_c=-1.5, notes=(), **more):
        found = {"ln_c": ln_c, "ln_c_err": 0.05, "reasons": {}, "verdict": "substantial disagreement"}
        found |= {"ln_suspiciousness": -2.5, "ln_suspiciousness_err": 0.04, "p_value": 0.03, "n_sigma": 2.17}
        found = filled(Concordance, found | {"dimensionality": 2.0, "dimensionality_err": 0.1}, more)
        labels = {"model": "lcdm", "chain": "joint", "a_chain": "cmb", "b_chain": "shear"}
        return Pair(a=a, b=b, found=found, notes=tuple(notes), **labels | more)

    @staticmethod
    def failed(probe, error="RuntimeError: no luck", **more):
        return Update(**{"model": "lcdm", "prior": "cmb", "kind": "probe"} | more, probe=probe, error=error)

    @staticmethod
    def report(rows, **about):
        plain = Provenance("mine", "", {"cosmogain": "9.8.7"}, 4321, {"seed": 4321}, [], [], [])
        return as_report(Results(rows, POSTERIORS), replace(plain, **about))

    @classmethod
    def everything(cls, label="shear", more=()):
        """A row of every sort, with `label` wherever a user's text can be."""
        after = {"omk": Marginal(-0.01, 0.005, -0.01, -0.015, 0)}
        before = {"omk": Marginal(-0.04, 0.03, -0.04, -0.07, 0.02)}
        shared = {"part": f"{label} one", "model": f"{label} model"}
        mocks = Mocks(2000, expected_bits=0.7, surprise_bits=3.3, sigma_bits=0.4, p_value=0.0005, n_sigma=3.5)
        mocks = replace(mocks, p_is_limit=True, approximation="The errors are linearised.")
        first = cls.update(label, 4.0, before, after, [APPROXIMATION], mocks=mocks, chain="joint", **shared)
        withheld = dict.fromkeys(["ln_suspiciousness", "dimensionality", "p_value", "n_sigma"])
        reasons = dict.fromkeys(withheld, "No likelihood values.")
        refused = {"shapelets": Withheld("Too few samples."), "mocks": Withheld("Too informative.")}
        evidence = BoxEvidence(-23.25, 0.01, 0.25, first.found.after)
        rows = [
            first,
            cls.update("BAO", shapelets=cls.shapelets(1.19), **shared),
            cls.update("SNe", gaussian_reliable=False, gaussian_bits=90.0, surprise_bits=88.5, **shared),
            cls.failed("broken", f"RuntimeError: {label}", **shared),
            cls.update(
                "new", None, part="two", kind="replacement", reason="The chains do not overlap.", **refused
            ),
            EvidenceRow(probe=label, found=evidence, chain="shear", **shared),
            cls.pair("cmb", label, notes=[APPROXIMATION], **shared),
            cls.pair("BAO", "SNe", 2.4, a_chain="geometric", reasons=reasons, **withheld, **shared),
            NotPaired(a=label, b="RSD", reason="Both use BOSS.", **shared),
            Ranked(**vars(first) | {"part": ""}, missing_models=()),
        ]
        return cls.report(
            [*rows, *more],
            name=label,
            description=f"About {label}.",
            study={"probes": {label: {}}},
            approximations=[APPROXIMATION],
            data=[DataFile(f"{label}.dat", "ab" * 32)],
            citations=["@article{Key2016,\n  title = {A <b> title}\n}"],
        )


@pytest.fixture(scope="session")
def made_up():
    return MadeUp
