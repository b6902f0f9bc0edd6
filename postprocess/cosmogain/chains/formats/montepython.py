"""MontePython's output. `log.param` is Python, so only the literals in it are read."""

import ast
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cosmogain.chains.chain import Chain, Prior
from cosmogain.chains.formats.getdist import read_paramnames
from cosmogain.chains.formats.nested import with_stated_evidence
from cosmogain.chains.formats.paths import files_in, on_disk, root_of, unzipped
from cosmogain.chains.prepare.rows import from_rows, read_files
from cosmogain.common.errors import InputError
from cosmogain.common.tables.reading import read_text

_PARAMETER = re.compile(r"""\s*data\.parameters\[['"](.+?)['"]\]\s*=\s*(\[.*?\])""")
_MARKOV = re.compile(r"__\d+\.txt$")
_NESTED = {"NS": "chain_NS__accepted.txt", "PC": "chain_PC__accepted.txt"}
_EXPERIMENTS = re.compile(r"^data\.experiments\s*=\s*\[(.*?)\]", re.MULTILINE | re.DOTALL)


def recognises(path: Path) -> bool:
    """Whether this is one of the files of rows beside a log.param."""
    if _sampler_root(path):
        return True
    is_its_name = _MARKOV.search(unzipped(path)) or unzipped(path) in _NESTED.values()
    return bool(is_its_name) and on_disk(path.parent / "log.param").is_file()


def find(root: str) -> list[Path]:
    """The files of a folder, where each restart starts a new root, or those of one such root."""
    folder = Path(root)
    folder = folder.parent if _sampler_roots(folder) else folder
    if not on_disk((folder if folder.is_dir() else folder.parent) / "log.param").is_file():
        return []
    if not folder.is_dir():
        # The root ends in one underscore, or in none.
        pattern = re.compile(re.escape(folder.name.rstrip("_")) + _MARKOV.pattern)
        return [p for p in files_in(folder.parent) if pattern.match(unzipped(p)) and recognises(p)]
    markov = [path for path in files_in(folder) if _MARKOV.search(unzipped(path)) and recognises(path)]
    runs = [markov] if markov else []
    for sampler, name in _NESTED.items():
        # Until `info` has converted a nested run, there is only the sampler's own output.
        own = [on_disk(f"{found}.txt") for found in _sampler_roots(folder / sampler)]
        runs += [[path] for path in (on_disk(folder / name), *own) if path.is_file() and recognises(path)][:1]
    if len(runs) > 1:
        choices = ", ".join(_MARKOV.sub("", str(files[0]).removesuffix(".gz")) for files in runs)
        raise InputError(f"{folder} holds the output of {len(runs)} samplers. Give one of: {choices}.")
    return runs[0] if runs else []


def _sampler_roots(folder: Path) -> list[str]:
    """MultiNest writes NS/NAME-.txt and PolyChord PC/NAME.txt, each beside NAME.paramnames."""
    if folder.name not in _NESTED or not on_disk(folder.parent / "log.param").is_file():
        return []
    roots = (root_of(path) for path in files_in(folder) if unzipped(path).endswith(".paramnames"))
    return [root + "-" * (folder.name == "NS") for root in roots]


def _sampler_root(path: Path) -> str | None:
    """The root of the nested sampler's own output, if this file belongs to it."""
    path = path.absolute()
    return next((root for root in _sampler_roots(path.parent) if str(path).startswith(root)), None)


def read(root: str, files: Sequence[Path]) -> Chain:
    """The run's rows, scaled and named as log.param says."""
    own = _sampler_root(files[0])
    folder = Path(own).parent.parent if own else files[0].parent
    sampler = next((key for key, name in _NESTED.items() if unzipped(files[0]) == name), None)
    is_nested = bool(own or sampler)
    path = on_disk(folder / "log.param")
    text = read_text(path)
    priors, scales, fixed, cosmological = {}, {}, {}, set()
    # What the likelihoods derive is written last, wherever the file lists it.
    outputs: dict[str, list[str]] = {"derived": [], "derived_lkl": []}
    for number, line in enumerate(text.splitlines(), 1):
        if match := _PARAMETER.match(line):
            name = match[1]
            try:
                mean, low, high, width, scale, role, *shape = ast.literal_eval(match[2])
                scales[name] = float(scale)
                if role in outputs:
                    outputs[role].append(name)
                elif width == 0:
                    fixed[name] = float(mean) * scale
                elif is_nested and shape and str(shape[0]).lower() == "gaussian":
                    # Only the nested samplers draw from this prior, and they ignore its limits.
                    _, centre, sigma = shape
                    priors[name] = Prior("norm", args={"loc": centre, "scale": sigma}).scaled(float(scale))
                else:
                    priors[name] = Prior("uniform", _limit(low, -np.inf), _limit(high, np.inf)).scaled(scale)
            except (ValueError, SyntaxError, TypeError):
                expected = "[mean, min, max, sigma, scale, role] in plain numbers"
                raise InputError(f"{path}, line {number}: expected {expected}, got {match[2]}.") from None
            cosmological |= {name} if role == "cosmo" else set()
    derived = [name for names in outputs.values() for name in names]
    names = [*priors, *(outputs["derived"] if is_nested else derived)]
    if own:
        named_by = on_disk(f"{own.removesuffix('-') if Path(own).parent.name == 'NS' else own}.paramnames")
        columns = [" weight", " chi2", *read_paramnames(named_by)[0]]
        rows = read_files([on_disk(f"{own}.txt")], columns, named_by)
    else:
        # MultiNest's columns are put back in the order of log.param, derived ones included.
        names = [name for name in scales if name in names] if sampler == "NS" else names
        rows = read_files(files, [" weight", " minusloglike", *names], path)
    for name in rows.columns.keys() & scales.keys():
        rows.columns[name] *= scales[name]
    chain = from_rows(root, "MontePython", rows, scales)
    experiments = _EXPERIMENTS.search(text)
    # In a Markov chain every prior is flat: Gaussian ones are written as likelihoods.
    log_prior = np.zeros(len(chain))
    for name, prior in priors.items():
        if prior.dist == "norm":
            log_prior -= ((chain.column(name) - prior.args["loc"]) / prior.args["scale"]) ** 2 / 2
    chain = chain.with_priors(
        priors,
        kind="nested" if is_nested else "mcmc",
        derived=frozenset(derived),
        cosmological=frozenset(cosmological),
        fixed=fixed,
        log_posterior=None if chain.log_likelihood is None else chain.log_likelihood + log_prior,
        log_prior=log_prior,
        likelihoods=tuple(re.findall(r"""['"](.+?)['"]""", experiments[1])) if experiments else (),
    )
    roots = [own] if own else _sampler_roots(folder / sampler) if sampler else []
    return with_stated_evidence(chain, roots[0]) if len(roots) == 1 else chain


def _limit(value: Any, open_end: float) -> float:
    """A limit in log.param, where the integer −1 means none and −1.0 means −1."""
    return open_end if value is None or (isinstance(value, int) and value == -1) else float(value)
