"""One posterior gives the same numbers from every format, and a damaged file gives a clear error."""

import contextlib
import tempfile
from pathlib import Path

import numpy as np
import pytest
from format_writers import BINARY, SPELLINGS, WRITERS, Run, cosmosis, gzipped
from hypothesis import given, settings
from hypothesis import strategies as st

from cosmogain.chains import compare, load
from cosmogain.chains.run_concordance import run_concordance
from cosmogain.common.errors import InputError

CENTRE, WIDTH = np.array([68, 0.3, 0.96]), np.array([1, 0.02, 0.01])
SHIFT = np.array([2.0, 1.0, 0.0])
ROWS = 2000
# Two unit Gaussians SHIFT apart, and their product.
LN_S = (3 - SHIFT @ SHIFT / 2) / 2
BITS = (3 * (np.log(2) - 0.5) + SHIFT @ SHIFT / 4) / 2 / np.log(2)


def draw(seed, centres, spelling):
    z = np.mean(centres, axis=0) + np.random.default_rng(seed).normal(size=(ROWS, 3)) / np.sqrt(len(centres))
    log_likelihood = -sum(((z - centre) ** 2).sum(axis=1) for centre in centres) / 2
    return Run(dict(zip(SPELLINGS, (CENTRE + WIDTH * z).T, strict=True)), log_likelihood, spelling)


PLAIN = {name: (name, 1) for name in SPELLINGS}
A, B = (draw(seed, [centre], PLAIN).table() for seed, centre in ((1, 0 * SHIFT), (2, SHIFT)))


def joint(spelling=PLAIN):
    return draw(3, [0 * SHIFT, SHIFT], spelling)


def numbers(source):
    a, b, chain = (load(run, burn_in=0) for run in (A, B, source))
    gain = compare(a, chain, scheme="add", estimator="gaussian").gain
    found = run_concordance(a, b, chain).concordance
    return gain.bits, gain.bits_err, found.ln_suspiciousness, found.ln_suspiciousness_err


@pytest.fixture(scope="module")
def expected():
    bits, bits_err, ln_s, ln_s_err = numbers(joint().table())
    assert abs(bits - BITS) < 4 * bits_err < 0.3
    assert abs(ln_s - LN_S) < 4 * ln_s_err < 0.3
    return bits, ln_s


@st.composite
def spellings(draw):
    return {name: draw(st.sampled_from(SPELLINGS[name])) for name in draw(st.permutations(list(SPELLINGS)))}


@pytest.mark.parametrize("write", WRITERS, ids=lambda write: write.__name__)
@settings(max_examples=3, derandomize=True, deadline=None, database=None)
@given(spelling=spellings())
def test_the_gain_and_the_suspiciousness_do_not_depend_on_the_format(expected, write, spelling):
    with tempfile.TemporaryDirectory() as folder:
        bits, _, ln_s, _ = numbers(write(Path(folder), joint(spelling)))
    assert (bits, ln_s) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("write", WRITERS, ids=lambda write: write.__name__)
def test_a_folder_with_one_run_stands_for_it_and_is_left_as_it_was(tmp_path, write):
    write(tmp_path, joint())
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    chain = load(tmp_path, burn_in=0)
    np.testing.assert_allclose(chain.column("H0"), joint().values["H0"])
    assert before == {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}


@pytest.mark.parametrize("write", [*BINARY, gzipped(cosmosis)], ids=lambda write: write.__name__)
def test_a_damaged_file_is_named(tmp_path, write):
    path = write(tmp_path, joint())
    whole = path.read_bytes()
    for content in (b"", whole[:20], whole[: len(whole) // 2], b"<html>Sign in</html>\n" * 200):
        path.write_bytes(content)
        with pytest.raises(InputError, match=path.name):
            load(path)
    path.write_bytes(whole[:16] + bytes(range(100)) + whole[116:])
    with contextlib.suppress(InputError):
        assert len(load(path, burn_in=0)) == ROWS
