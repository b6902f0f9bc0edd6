"""Made-up results of a study, and their chains."""

import numpy as np
import pytest

from cosmogain.chains.formats.getdist import write_getdist

APPROXIMATION = "cmb is a Gaussian approximation to a ΛCDM posterior."


class MadeUp:
    approximation = APPROXIMATION

    @staticmethod
    def moments(**centres):
        return {
            name: {"mean": mean, "sd": sd, "median": mean, "lower": mean - sd, "upper": mean + 2 * sd}
            for name, (mean, sd) in centres.items()
        }

    @staticmethod
    def update(probe, bits=1.2345678901234567, **more):
        return {
            **{
                "model": "lcdm",
                "prior": "cmb",
                "probe": probe,
                "kind": "probe",
                "scheme": "add",
                "notes": [],
            },
            **{"bits": bits, "bits_err": 0.012, "estimator": "likelihood", "reason": None, "mocks": None},
            **{"gaussian_bits": 1.05 * bits, "expected_bits": 1.5, "surprise_bits": 1.05 * bits - 1.5},
            **{"sigma_bits": 0.5, "p_value": 0.00019, "n_sigma": 3.73, "gaussian_reliable": True},
            **{"chain": "chains/joint", "prior_chain": "chains/cmb", "posterior": {}},
            **more,
        }

    @staticmethod
    def pair(a, b, ln_c=-1.5, **more):
        return {
            **{"model": "lcdm", "a": a, "b": b, "ln_c": ln_c, "ln_c_err": 0.05, "reasons": {}, "notes": []},
            **{
                "verdict": "substantial disagreement",
                "ln_suspiciousness": -2.5,
                "ln_suspiciousness_err": 0.04,
            },
            **{"dimensionality": 2.0, "dimensionality_err": 0.1, "p_value": 0.03, "n_sigma": 2.17},
            **{"chain": "chains/joint", "a_chain": "chains/cmb", "b_chain": "chains/shear"},
            **more,
        }

    @staticmethod
    def failed(probe, error="RuntimeError: no luck", **more):
        return {"model": "lcdm", "prior": "cmb", "probe": probe, "bits": None, "error": error, **more}

    @staticmethod
    def results(**more):
        return {
            **{"name": "mine", "versions": {"cosmogain": "9.8.7"}, "seed": 4321, "study": {"seed": 4321}},
            **{"approximations": [], "updates": [], "evidences": [], "pairs": [], "not_paired": []},
            **more,
        }

    @classmethod
    def everything(cls, label="shear"):
        """A row of every sort, with `label` wherever a user's text can be."""
        plane = cls.moments(omegam=(0.3, 0.02), sigma8=(0.8, 0.02), omk=(-0.01, 0.005))
        before = cls.moments(omegam=(0.3, 0.03), sigma8=(0.8, 0.03), omk=(-0.04, 0.03))
        shared = {"part": f"{label} one", "model": f"{label} model"}
        mocks = {"expected_bits": 0.7, "surprise_bits": 3.3, "sigma_bits": 0.4, "p_value": 0.0005}
        mocks |= {"n_sigma": 3.5, "p_is_limit": True, "approximation": "The errors are linearised."}
        noted = {"notes": [APPROXIMATION]}
        withheld = dict.fromkeys(["ln_suspiciousness", "dimensionality", "p_value", "n_sigma"])
        return cls.results(
            name=label,
            description=f"About {label}.",
            study={"probes": {label: {}}},
            approximations=[APPROXIMATION],
            updates=[
                cls.update(label, 4.0, posterior=plane, before=before, mocks=mocks, **noted, **shared),
                cls.update("BAO", shapelet_bits=1.19, shapelet_bits_err=0.03, **shared),
                cls.update("SNe", gaussian_reliable=False, gaussian_bits=90.0, surprise_bits=88.5, **shared),
                cls.failed("broken", f"RuntimeError: {label}", **shared),
                cls.update("new", part="two", kind="replacement", shapelet_reason="Too few samples.")
                | {
                    "bits": None,
                    "reason": "The chains do not overlap.",
                    "mocks": {"reason": "Too informative."},
                },
            ],
            evidences=[
                {"probe": label, "ln_z": -23.25, "ln_z_err": 0.01, "prior_fraction": 0.25, **shared}
                | {"chain": "chains/shear", "posterior": plane}
            ],
            pairs=[
                cls.pair("cmb", label, **noted, **shared),
                cls.pair("BAO", "SNe", 2.4, a_chain="chains/bao", verdict="strong agreement", **shared)
                | withheld
                | {"reasons": dict.fromkeys(withheld, "No likelihood values.")},
            ],
            not_paired=[{"a": label, "b": "RSD", "reason": "Both use BOSS.", **shared}],
            ranking=[
                {"probe": label, "bits": 4.0, "bits_err": 0.012, "model": shared["model"], "prior": "cmb"}
            ],
            data=[{"file": f"{label}.dat", "sha256": "ab" * 32}],
            citations=["@article{Key2016,\n  title = {A <b> title}\n}"],
        )

    @staticmethod
    def chains(folder):
        rng = np.random.default_rng(0)
        for name, (omegam, spread, s8) in {
            "cmb": (0.32, 0.04, 0.85),
            "shear": (0.3, 0.4, 0.74),
            "joint": (0.3, 0.025, 0.81),
        }.items():
            matter = omegam * np.exp(spread * rng.standard_normal(1500))
            sigma8 = s8 * (matter / 0.3) ** -0.5 * np.exp(0.025 * rng.standard_normal(1500))
            values = np.column_stack([matter, sigma8])
            write_getdist(
                folder / "chains" / name, ["omegam", "sigma8"], values, np.ones(1500), np.zeros(1500)
            )


@pytest.fixture(scope="session")
def made_up():
    return MadeUp
