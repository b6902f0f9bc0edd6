"""Kept work is reused while nothing that it rests on has changed, and no longer."""

import importlib
import json
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from cobaya import get_model, run
from cobaya.log import LoggedError
from hypothesis import given
from hypothesis import strategies as st

from cosmogain.common.errors import InputError
from cosmogain.common.files import seal, unsealed
from cosmogain.models import dependencies
from cosmogain.models.fingerprint import Fingerprint
from cosmogain.study import run_study
from cosmogain.study.store import pieces

PLUGIN = {
    "mine/__init__.py": "",
    "mine/like.py": """
import json, os
import h5py
from cobaya.likelihood import Likelihood
from my_constants import OFFSET

AT_IMPORT = float(open("at" + "_import").read())

class Bell(Likelihood):
    params = {"x": None}

    def initialize(self):
        self.centre = float(open("cen" + "tre").read())
        with h5py.File("unseen.h5") as file:
            self.centre += file["shift"][()]

    def logp(self, x, **_):
        from mine.deep import late
        if not hasattr(self, "lazy"):
            self.lazy = float(open("la" + "zy").read())
        if x > float(os.environ.get("CUT", 9)):
            return -1e300
        return -0.5 * ((x - self.centre - self.lazy - OFFSET - AT_IMPORT - late.SHIFT) / self.width) ** 2
""",
    "mine/Bell.yaml": "width: 2.0",
    "mine/deep/__init__.py": "",
    "mine/deep/late.py": "SHIFT = 0.0",
    "my_constants.py": "OFFSET = 0.0",
    "my_function.py": "def like(x):\n    return -x**2 / 2.0",
    "at_import": "0.0",
    "centre": "0.0",
    "lazy": "0.0",
}
BOX = {"x": {"prior": {"min": -5, "max": 5}}}
PROBES = {
    "bell": {"class": "mine.like.Bell"},
    "function": "import_module('my_function').like",
    "plain": "lambda x: -x**2 / 4",
}


def study(*probes):
    return {"box": BOX, "probes": {name: PROBES[name] for name in probes}, "effective_samples": 500}


def restart():
    """As in a new process."""
    for name in [name for name in sys.modules if name.startswith(("mine", "my_"))]:
        del sys.modules[name]
    dependencies._read_by_package.clear()
    importlib.invalidate_caches()


def edit(name, old, new):
    if name.endswith(".h5"):
        with h5py.File(name, "w") as file:
            file["shift"] = float(new)
    else:
        assert old in Path(name).read_text()
        Path(name).write_text(Path(name).read_text().replace(old, new))
    restart()


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    for name, text in PLUGIN.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    edit("unseen.h5", "", "0")
    yield
    restart()


@pytest.fixture
def no_spot_checks(monkeypatch):
    monkeypatch.setattr(pieces, "_agree", lambda *_: True)


def ln_z(settings, out="out", **options):
    return run_study(settings, out, **options)["evidences"][0]["ln_z"]


def kept(pattern="*.npz"):
    return {path: path.stat().st_mtime_ns for path in Path("out/pieces").glob(pattern)}


@pytest.mark.parametrize(
    ("probe", "file", "old", "new"),
    [
        ("bell", "mine/like.py", "-0.5", "-0.7"),
        ("bell", "mine/Bell.yaml", "2.0", "3.0"),
        ("bell", "mine/deep/late.py", "0.0", "3.0"),
        ("bell", "my_constants.py", "0.0", "3.0"),
        ("bell", "at_import", "0.0", "3.0"),
        ("bell", "centre", "0.0", "3.0"),
        ("bell", "lazy", "0.0", "3.0"),
        ("bell", "unseen.h5", "", "3.0"),
        ("function", "my_function.py", "2.0", "3.0"),
    ],
)
def test_a_change_is_known_without_evaluating(no_spot_checks, probe, file, old, new):
    before = ln_z(study(probe))
    edit(file, old, new)
    with pytest.raises(InputError, match="other numbers"):
        ln_z(study(probe))
    assert ln_z(study(probe), overwrite=True) == ln_z(study(probe), "fresh") != before


def test_only_the_changed_probe_is_evaluated_again():
    both = study("bell", "plain")
    both["pairs"] = [["bell", "plain"]]
    run_study(both, "out")
    first = kept("[0-9a-f]*")
    restart()
    run_study(both, "out")
    assert kept("[0-9a-f]*") == first
    edit("centre", "0.0", "1.0")
    run_study(both, "out", overwrite=True)
    # Those of the box and of `plain` stay, and those of `bell` and of the pair do not.
    assert len(kept().items() & first.items()) == 2 <= len(kept()) - 2


def test_a_cut_from_the_environment_leaves_no_old_piece(monkeypatch):
    large = study("bell") | {"effective_samples": 4000}  # in several pieces
    before = ln_z(large)
    monkeypatch.setenv("CUT", "4.99")
    assert ln_z(large, overwrite=True) == ln_z(large, "fresh") < before


def test_a_closure_is_told_by_its_values(no_spot_checks):
    def bell(width):
        return study() | {"probes": {"bell": lambda x: -0.5 * (x / width) ** 2}}

    narrow, first = ln_z(bell(0.5)), kept()
    assert ln_z(bell(0.5)) == narrow and kept() == first
    assert ln_z(bell(1.0), overwrite=True) == pytest.approx(narrow + np.log(2), abs=0.01)


def test_a_module_that_was_edited_but_not_reloaded_leaves_nothing_to_reuse(no_spot_checks):
    before = ln_z(study("function"))
    Path("my_function.py").write_text("def like(x):\n    return -x**2")
    assert ln_z(study("function")) == before
    restart()
    assert ln_z(study("function"), overwrite=True) == pytest.approx(before - np.log(2) / 2, abs=0.01)


def test_a_soft_limit_that_spares_the_best_points():
    Path("my_limit.py").write_text("def like(H0):\n    return -0.5 * (max(H0 - 72.0, 0) / 0.5) ** 2")
    limit = {"priors": "wmap9", "probes": {"limit": "import_module('my_limit').like"}}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("cosmogain.study.run.figure_jobs", lambda *_: [])
        patch.setattr("cosmogain.study.run.write_page", lambda *_: None)
        run_study(limit, "out")
        for old, new, bits in [("72.0", "70.0", 0.588), ("/ 0.5", "/ 3", 0.035)]:
            edit("my_limit.py", old, new)
            (row,) = run_study(limit, "out", overwrite=True)["updates"]
            assert row["bits"] == pytest.approx(bits, abs=0.01)


def test_our_code_and_tables_count_at_any_depth_and_so_do_versions(tmp_path, monkeypatch):
    ours = {path.name for folder in dependencies._our_folders() for path in folder.iterdir()}
    assert ours >= {"stats", "theory", "probes", "citations.bib"}
    monkeypatch.setattr(dependencies, "_our_folders", lambda: [tmp_path / "mine"])
    seen = {dependencies.installation.__wrapped__()}
    for name in ("mine/deep/late.py", "mine/deep/table.npz"):
        Path(name).write_text("other")
        seen.add(dependencies.installation.__wrapped__())
    monkeypatch.setattr(dependencies, "distributions", lambda name: [])
    assert len(seen | {dependencies.installation.__wrapped__()}) == 4


def test_another_installation_reuses_nothing(monkeypatch):
    before, first = ln_z(study("plain")), kept("[0-9a-f]*")
    monkeypatch.setattr(dependencies, "installation", lambda: "another")
    assert ln_z(study("plain")) == before and len(kept("[0-9a-f]*")) == 2 * len(first)


def test_functions_of_one_name_and_arrays_of_one_repr_differ():
    long = np.zeros(5000)
    values = [lambda x: x, lambda x: -x, long, long + (np.arange(5000) == 2500), np.sin, np.cos, 1, 1.0, "1"]
    assert len({Fingerprint(value).hexdigest for value in values}) == len(values)


def test_a_scripts_function_is_told_by_its_globals():
    def key(text):
        exec(f"{text}\ndef like(x): return helper(x) * SCALE", scope := {"__name__": "__main__"})
        model = get_model({"params": BOX, "likelihood": {"like": scope["like"]}})
        return dependencies.Dependencies(model).key

    text = "SCALE = 1\ndef helper(x): return -x * x"
    assert key(text) == key(f"unused = 2\n\n{text}")
    assert len({key(text), key(text.replace("1", "2")), key(text.replace("-x * x", "-x"))}) == 3


@given(st.binary(max_size=200), st.integers(0, 10_000), st.integers(0, 7))
def test_a_seal_shows_any_flipped_bit_or_lost_end(content, place, bit):
    path = Path("sealed")
    path.write_bytes(content)
    seal(path)
    assert unsealed(path) == content
    whole = bytearray(path.read_bytes())
    path.write_bytes(whole[: place % len(whole)])
    assert unsealed(path) is None
    whole[place % len(whole)] ^= 1 << bit
    path.write_bytes(whole)
    assert unsealed(path) is None


@pytest.mark.parametrize(
    "damage",
    [lambda b: b"", lambda b: b[: len(b) // 2], lambda b: b[:20] + bytes([b[20] ^ 1]) + b[21:]],
    ids=["emptied", "truncated", "flipped"],
)
def test_damaged_pieces_are_computed_again(damage):
    first = run_study(study("plain"), "out")
    for path in Path("out/pieces").iterdir():
        path.write_bytes(damage(path.read_bytes()))
    assert run_study(study("plain"), "out") == first


def test_a_failure_never_replaces_a_result():
    first = run_study(study("function"), "out")
    edit("my_function.py", "-x**2", "-float(x)**2")
    edit("my_function.py", "2.0", "int(x < 4)")
    with pytest.raises(InputError, match=r"left as it is.*ZeroDivisionError"):
        run_study(study("function"), "out", overwrite=True)
    assert json.loads(Path("out/results.json").read_text()) == first
    assert all(Path(f"out/{root}.txt").is_file() for root in first["chains"])


def nested(n_eff=300, **flags):
    options = {"seed": 1, "n_live": 102, "n_eff": n_eff, "n_networks": 0, "n_batch": 64}
    info = {"params": BOX, "likelihood": {"bell": PROBES["bell"]}, "output": "run/toy"}
    return run(info | {"sampler": {"cosmogain.samplers.Nested": options}}, **flags)[1].products()


def test_nested_goes_on_only_with_the_same_numbers(monkeypatch):
    first = nested()["logZ"]
    with monkeypatch.context() as patch, pytest.raises(LoggedError, match="The model has changed"):
        patch.setenv("CUT", "3")
        nested(600, resume=True)
    # Too narrow for a spot check: only the record of the files leads to it.
    notch = "if 2 < x < 2.05 or x >"
    edit("mine/like.py", "if x >", notch)
    monkeypatch.setattr("cosmogain.samplers.nested._SPOT_CHECKS", 1)
    with pytest.raises(LoggedError, match=r"a change in mine/like\.py"):
        nested(600, resume=True)
    edit("mine/like.py", notch, "if x  >")
    assert nested(resume=True)["logZ"] == first

    checkpoint = Path("run/toy.nested.h5")
    content = bytearray(checkpoint.read_bytes())
    content[len(content) // 2] ^= 1
    checkpoint.write_bytes(content)
    with pytest.raises(LoggedError, match="no usable checkpoint"):
        nested(resume=True)
