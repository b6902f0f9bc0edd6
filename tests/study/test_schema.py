"""The study file's spellings, its messages and its published schema."""

import json
import os
from pathlib import Path

import pytest

from cosmogain.common.errors import InputError
from cosmogain.study.schema import Study, parse_study, read_study

PUBLISHED = Path(__file__).parents[2] / "docs/study.schema.json"
H0 = {"class": "cosmogain.probes.H0"}
QUICK = {"priors": "wmap9", "probes": {"H0": H0}}
BOX = {"H0": {"prior": [50, 90]}}


def test_the_published_schema_is_current():
    """UPDATE_SCHEMA=1 writes it again."""
    schema = Study.model_json_schema()
    if os.environ.get("UPDATE_SCHEMA"):
        PUBLISHED.write_text(json.dumps(schema, indent=2) + "\n")
    assert json.loads(PUBLISHED.read_text()) == schema


@pytest.mark.parametrize(
    ("key", "spellings"),
    [
        (
            "models",
            [None, "lcdm", "LCDM", ["lcdm"], {"lcdm": None}, [{"lcdm": {}}], {"lcdm": {"params": None}}],
        ),
        ("priors", ["wmap9", ["wmap9"], {"wmap9": "wmap9"}, {"wmap9": {"source": None, "parameters": None}}]),
        ("priors", [{"a": {"parameters": "H0"}}, {"a": {"parameters": ["H0"], "columns": None}}]),
        ("probes", [{2018: H0}, [{"2018": H0}]]),
        ("box", [BOX, {"params": BOX}, {"params": BOX, "prior": None}]),
        ("theory", ["camb", ["camb"], {"camb": None}, {"camb": {}}]),
        ("pairs", [None, []]),
        ("overlaps", [None, []]),
        ("effective_samples", [1000, 1e3]),
    ],
)
def test_spellings_agree(key, spellings):
    first, *others = (getattr(parse_study(QUICK | {key: each}), key) for each in spellings)
    assert first is not None and all(other == first for other in others)


def test_a_number_is_a_name_and_pairs_are_all_by_default():
    study = QUICK | {"probes": {2018: H0}, "box": BOX}
    assert parse_study(study).pairs is None
    assert parse_study(study | {"pairs": [[2018, "wmap9"]]}).pairs == ({"2018", "wmap9"},)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"name": "x"}, "Unknown key 'name'"),
        ({"seed": 1.5}, "`seed` must be a whole number.*1.5"),
        ({"effective_samples": 10}, "`effective_samples` must be a whole number from 500"),
        ({"priors": {"a": {"sorce": "x", "columns": {}}}}, "Did you mean 'source'"),
        ({"priors": {"a": {"source": ["x"]}}}, "`priors` must be names, paths.*'a' has"),
        ({"priors": {"a": {"columns": ["wgt"]}}}, "wgt: weight.*'a' has None"),
        ({"models": {"mine": {"params": 3}}}, "'mine' must be a cobaya `params` block"),
        ({"box": "cosmomx"}, "Did you mean 'cosmomc'"),
        ({"box": {"params": 3}}, "`box` must be a name or"),
        ({"box": {"params": BOX, "priors": {}}}, "Did you mean 'prior'"),
        ({"replacements": ["wmap9", "wmap9"]}, "`replacements` must be a list of lists"),
        ({"pairs": [["H0"]], "box": BOX}, "two different names"),
        ({"pairs": [["H0", "wmap9", "x"]], "box": BOX}, "two different names"),
    ],
)
def test_a_mistake_names_the_file_and_the_key(tmp_path, change, message):
    (tmp_path / "s.yaml").write_text(json.dumps(QUICK | change))
    with pytest.raises(InputError, match=f"s.yaml: .*{message}"):
        read_study(str(tmp_path / "s.yaml"))


def test_fits_have_a_default_box_and_know_the_built_in_priors():
    study = parse_study({"probes": {"H0": H0}, "fits": ["H0", ["planck2018", "H0"]]})
    assert study.fits == (("H0",), ("planck2018", "H0"))
    assert study.box == parse_study(QUICK | {"box": "cosmomc"}).box
    assert study.pairs == () and study.updated == () and [*study.priors] == ["planck2018"]


def test_a_model_can_have_its_own_theory():
    law, params = "lambda a, p: -a**p", {"p": {"prior": [0, 1]}}
    spellings = [
        {"w_of_a": law, **params},
        {"w_of_a": law, "params": params},
        {"theory": {"cosmogain.theory.Fast": {"w_of_a": law}}, "params": params},
    ]
    first, *others = (parse_study(QUICK | {"models": {"mine": each}}).models[0] for each in spellings)
    assert first.params == params and first.theory and all(other == first for other in others)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"fits": [["H1"]]}, "Unknown name in `fits` 'H1'"),
        ({"fits": [[]]}, "`fits` must be a list of lists"),
        ({"fits": "H0"}, "`fits` must be a list of lists"),
        ({"fits": [["H0", "H0"]]}, "'H0' twice"),
        ({"fits": [["H0", "wmap9"], ["wmap9", "H0"]]}, "same combination twice"),
        ({"fits": [["planck2018", "wmap9"]]}, "only one can be a stored prior"),
        ({"consistency": ["H0"]}, "two or more"),
        ({"models": {"mine": {"params": {}, "theroy": {}}}}, "Did you mean 'theory'"),
    ],
)
def test_a_bad_combination_is_named(change, message):
    with pytest.raises(InputError, match=message):
        parse_study(QUICK | change)
