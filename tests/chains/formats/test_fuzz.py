"""Damaged files give a result or an InputError. FUZZ_EXAMPLES sets how many of each kind are tried."""

import os
import re
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from chain_files import markov, write_cobaya
from hypothesis import given, settings
from hypothesis import strategies as st

from cosmogain.chains import load
from cosmogain.chains.run_evidence import run_evidence
from cosmogain.common.errors import InputError
from cosmogain.common.tables.reading import read_numbers, read_table

# Parted by bars.
WORDS = [
    "",
    " ",
    "\n",
    "\r",
    "\t",
    ",",
    ";",
    "#",
    '"',
    "'",
    "=",
    ":",
    "*",
    "[",
    "]",
    "{",
    "}",
    "- ",
    "\x00",
    "ÿ",
    "−",
    "\ufeff",
    "nan",
    "-inf",
    "1e999",
    "1e-320",
    "0",
    "-1",
    "1.5",
    "1,000",
    "1d3",
    "N",
    "x",
    "weight",
    "chi2",
    "chain",
    "H0",
    "h",
    "null",
    "[]",
    "{}",
    "[1]",
    "{a: 1}",
    "&a [*a]",
    "!!set",
    "2020-13-45",
    "lambda x: x",
    "dist: beta",
    "99999999999999999999",
]
EDITS = st.lists(
    st.tuples(
        st.integers(0, 9), st.integers(0, 999), st.sampled_from([0, 1, 1, 1, 3, 999]), st.sampled_from(WORDS)
    ),
    min_size=1,
    max_size=4,
)


def rows(*columns, separator=" "):
    return "".join(separator.join(f"{value:.4g}" for value in row) + "\n" for row in np.column_stack(columns))


def cobaya_files():
    with tempfile.TemporaryDirectory() as folder:
        write_cobaya(Path(folder, "run"), [markov(6, 1), markov(6, 2)])
        files = {path.name: path.read_text() for path in sorted(Path(folder).iterdir())}
    files["run.updated.yaml"] += (
        "prior:\n  cut: 'lambda H0: np.log(H0 > 30)'\ntheory:\n  camb: {input_params: [H0]}\n"
    )
    return files


X, ONES, RISING = markov(8, dim=2) / 20 + 0.6, np.ones(8), np.arange(8.0)
COSMOSIS = (
    "#cosmological_parameters--h0\ta--b\tprior\tpost\n#sampler=emcee\n#n_varied=2\n#walkers=2\n"
    "## START_OF_VALUES_INI\n## [cosmological_parameters]\n## h0 = 0.1 0.5 1\n## [a]\n## b = 0 1\n## c = 2\n"
    "## END_OF_VALUES_INI\n## START_OF_PRIORS_INI\n## [a]\n## b = gaussian 0 1\n## END_OF_PRIORS_INI\n"
)
NAMES, LOG_Z = (
    "h H\nb* B\n",
    "logZ: -1\nlogZstd: 0.1\nformat: 1\nln_prior_fraction: 0\nln_prior_fraction_err: 0\n",
)
RUNS = {
    "cobaya": cobaya_files(),
    "nested cobaya": {name: text.replace("mcmc", "polychord") for name, text in cobaya_files().items()}
    | {"run.logZ": LOG_Z},
    "CosmoMC": {
        "run_1.txt": rows(ONES, X[:, 0], X),
        "run.paramnames": NAMES,
        "run.ranges": "h 0 1\nb N N\n",
        "run.inputparams": "param[h] = 0.5 0 1 0.1 0.1\nprior[h] = 0.5 0.1\ntemperature = 2\n",
        "run.properties.ini": "burn_removed = T\ncosmogain_format = 1\n",
    },
    "CosmoSIS": {"run.txt": COSMOSIS + rows(X, ONES, X[:, 0], separator="\t") + "#log_z=1\n#log_z_error=1\n"},
    "MontePython": {
        "log.param": "data.experiments=['a']\ndata.parameters['h'] = [0.7, 0, 1, 0.1, 1, 'cosmo']\n"
        "data.parameters['b'] = [0, None, None, 0, 1, 'derived']\n",
        "run__1.txt": rows(ONES, X[:, 0], X),
    },
    "PolyChord": {
        "run_dead-birth.txt": rows(X, RISING, RISING - 3),
        "run_phys_live-birth.txt": rows(X, RISING + 8, RISING)[:60],
        "run.paramnames": NAMES,
    },
    "MultiNest": {"runev.dat": rows(X, RISING, ONES, ONES), "runphys_live.points": rows(X, RISING + 8, ONES)},
    "summary": {"run.txt": rows(ONES, RISING, X), "run.stats": "log(Z) = -0.1E+01 +/- 0.1\n"},
    "table": {"run.csv": "A title\nweight,h,b,logpost\n" + rows(ONES, X, X[:, 0], separator=",")},
    "decimal commas": {"run.csv": "h;b;walker\n" + rows(X, RISING % 2, separator=";").replace(".", ",")},
}


def damage(files, edits, folder):
    texts = dict(files)
    for which, where, removed, word in edits:
        name = list(texts)[which % len(texts)]
        tokens = re.findall(r"[\w.+-]+| +|.", texts[name], re.DOTALL)
        start = where % (len(tokens) + 1)
        texts[name] = "".join([*tokens[:start], word, *tokens[start + removed :]])
    for name, text in texts.items():
        Path(folder, name).write_text(text, encoding="utf-8")


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("kind", RUNS)
@settings(
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", 30)), derandomize=True, deadline=None, database=None
)
@given(edits=EDITS)
def test_damaged_files(kind, edits):
    with tempfile.TemporaryDirectory() as folder:
        damage(RUNS[kind], edits, folder)
        with suppress(InputError):
            chain = load(f"{folder}/run")
            assert len(chain) == sum(chain.lengths) and (chain.weights > 0).all()
            run_evidence(chain)
        for path in Path(folder).glob("*.csv"):
            with suppress(InputError):
                assert np.isfinite(read_numbers(path)).all()
            with suppress(InputError):
                table = read_table(path)
                for name in table.names:
                    assert len(table.text(name)) == len(table.numbers(name, finite=False)) == len(table)


@pytest.mark.parametrize("kind", RUNS)
def test_the_undamaged_files_are_read(kind, tmp_path):
    damage(RUNS[kind], [], tmp_path)
    assert len(load(tmp_path / "run")) >= 8
