"""MontePython's output. `log.param` is Python, so only the literals in it are read."""

import ast
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cosmogain.chains.chain import Chain, Prior
from cosmogain.chains.rows import from_rows, read_files, read_text
from cosmogain.common.errors import InputError

_PARAMETER = re.compile(r"""\s*data\.parameters\[['"](.+?)['"]\]\s*=\s*(\[.*?\])""")
_EXPERIMENTS = re.compile(r"^data\.experiments\s*=\s*\[(.*?)\]", re.MULTILINE | re.DOTALL)


def read(root: str, files: Sequence[Path]) -> Chain:
    path = files[0].parent / "log.param"
    text = read_text(path)
    priors, scales, fixed, cosmological = {}, {}, {}, set()
    # What the likelihoods derive is written last, wherever the file lists it.
    outputs: dict[str, list[str]] = {"derived": [], "derived_lkl": []}
    for number, line in enumerate(text.splitlines(), 1):
        if match := _PARAMETER.match(line):
            name = match[1]
            try:
                mean, low, high, width, scale, role = ast.literal_eval(match[2])[:6]
                scales[name] = float(scale)
                if role in outputs:
                    outputs[role].append(name)
                elif width == 0:
                    fixed[name] = float(mean) * scale
                else:
                    priors[name] = Prior(
                        "uniform", _limit(low, -np.inf) * scale, _limit(high, np.inf) * scale
                    )
            except (ValueError, SyntaxError, TypeError):
                expected = "[mean, min, max, sigma, scale, role] in plain numbers"
                raise InputError(f"{path}, line {number}: expected {expected}, got {match[2]}.") from None
            cosmological |= {name} if role == "cosmo" else set()
    derived = [name for names in outputs.values() for name in names]
    rows = read_files(files, ["weight", "minusloglike", *priors, *derived], path)
    for name in rows.columns.keys() & scales.keys():
        rows.columns[name] *= scales[name]
    chain = from_rows(root, "MontePython", rows)
    experiments = _EXPERIMENTS.search(text)
    return replace(
        chain,
        kind="mcmc",
        derived=frozenset(derived),
        cosmological=frozenset(cosmological),
        fixed=fixed,
        bounds={name: (prior.low, prior.high) for name, prior in priors.items()},
        priors=priors,
        # Every prior is flat: Gaussian ones are written as likelihoods.
        log_posterior=chain.log_likelihood,
        log_prior=np.zeros(len(chain)),
        likelihoods=tuple(re.findall(r"""['"](.+?)['"]""", experiments[1])) if experiments else (),
    )


def _limit(value: Any, open_end: float) -> float:
    """The integer −1 means no limit, and −1.0 means −1."""
    return open_end if value is None or (isinstance(value, int) and value == -1) else float(value)
