"""The text format of CosmoMC and getdist: a weight, −ln(posterior), and the columns of `.paramnames`."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from cosmogain.chains.chain import OPEN, Bounds, Chain, Kind, Prior
from cosmogain.chains.formats import record
from cosmogain.chains.formats.paths import on_disk, root_of, unzipped
from cosmogain.chains.prepare.rows import at_unit_temperature, from_rows, read_files
from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.common.files import atomic, file_names, write_text
from cosmogain.common.ini import read_cosmomc_ini
from cosmogain.common.tables.reading import read_text

# Version 2 has a record beside the rows. A chain without one is still written as version 1.
FORMAT_VERSION = 2
SUFFIXES = (".txt", ".paramnames", ".ranges", ".properties.ini", record.SUFFIX)
_PROPERTIES = "burn_removed = T\nsampler = {}\ncosmogain_format = {}\n"
KINDS: dict[str, Kind] = {"nested": "nested", "uncorrelated": "independent"}


def recognises(path: Path) -> bool:
    """Whether this is a text file with a .paramnames beside it."""
    return unzipped(path).endswith(".txt") and on_disk(f"{root_of(path)}.paramnames").is_file()


def read(root: str, files: Sequence[Path]) -> Chain:
    """The run's rows, with what its sidecars say about them."""
    named_by = on_disk(f"{root}.paramnames")
    labels, derived = read_paramnames(named_by)
    # The leading space keeps these two apart from any parameter of the same name.
    rows = read_files(files, [" weight", " minuslogpost", *labels], named_by)
    for name in ("weight", "minuslogpost"):
        rows.columns.pop(name, None)
    chi2_prior = rows.columns.get("chi2_prior")
    ranges = read_ranges(on_disk(f"{root}.ranges"))
    sidecars = on_disk(f"{root}.properties.ini"), on_disk(f"{root}.inputparams")
    properties, inputs = (read_cosmomc_ini(path)[0] if path.is_file() else {} for path in sidecars)
    if (version := _numbers(properties, "cosmogain_format", root, 0)[0]) > FORMAT_VERSION:
        raise InputError(f"{root} was written by a newer version of cosmogain. Upgrade to read it.")
    chain = from_rows(root, "getdist", rows, [n for n in labels if n not in derived and "chi2" not in n])
    rows.columns.pop("chi2_prior", None)
    chain = replace(
        with_ranges(chain, ranges, labels),
        kind=KINDS.get(properties.get("sampler", "").lower(), chain.kind),
        burn_in=(0,) * len(chain.lengths) if properties.get("burn_removed", "")[:1].upper() == "T" else (),
        derived=derived,
        labels=labels,
    )
    if version >= 2:
        return record.read_record(chain, root)
    temperature = _numbers(inputs | properties, "temperature", root, 1)[0]
    if inputs:
        chain = _with_cosmomc_inputs(chain, inputs)
    # CosmoMC's second column has its Gaussian priors in it, and leaves out the flat ones.
    if chi2_prior is not None:
        return _with_chi2_prior(chain, chi2_prior, temperature)
    chain = at_unit_temperature(chain, temperature)
    if inputs and not any(key.startswith("prior[") for key in inputs):
        return replace(chain, log_prior=np.zeros(len(chain)), log_likelihood=chain.log_posterior)
    return chain


def _with_chi2_prior(chain: Chain, chi2_prior: Array, temperature: float) -> Chain:
    """Part ln L from the prior, at temperature 1, by chi2_prior = 2 × the second column − the data's χ²."""
    assert chain.log_posterior is not None
    log_likelihood = chain.log_posterior + chi2_prior / 2
    if temperature == 1 and np.mean(chi2_prior < -0.05) > 0.1:
        # No prior has a negative χ². If all are flat, the columns tell the temperature that no file does.
        log_likelihood = sum(chain.log_likelihoods.values(), np.zeros(len(chain)))
        with np.errstate(invalid="ignore", divide="ignore"):
            low, ratio, high = np.nanquantile(log_likelihood / chain.log_posterior, [0.1, 0.5, 0.9])
        if not high - low < 1e-5 * ratio:
            raise InputError(
                f"{chain.source} has a negative chi2_prior, as CosmoMC writes at a temperature above 1. "
                "Put the run's .inputparams, which states it, beside the chain."
            )
        temperature = float(f"{ratio:.5g}")
    log_prior = temperature * chain.log_posterior - log_likelihood
    chain = at_unit_temperature(chain, temperature)
    return replace(chain, log_likelihood=log_likelihood, log_prior=log_prior)


def read_paramnames(path: Path) -> tuple[dict[str, str], frozenset[str]]:
    """Each column's label, in order, and the columns that are marked as derived."""
    labels, derived = {}, set()
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if words := line.partition("#")[0].split(None, 1):
            name = words[0].removesuffix("*")
            if name in labels:
                raise InputError(f"{path}, line {number}: {name} is listed twice.")
            labels[name] = words[1].strip() if words[1:] else ""
            derived |= {name} if words[0].endswith("*") else set()
    return labels, frozenset(derived)


def read_ranges(path: Path) -> dict[str, Bounds]:
    """The limits in a .ranges file, if it is there."""
    ranges = {}
    for number, line in enumerate(read_text(path).splitlines() if path.is_file() else (), 1):
        if words := line.partition("#")[0].split():
            try:
                low, high = (
                    end if word.upper() in ("N", "NONE") else float(word)
                    for word, end in zip(words[1:3], OPEN, strict=True)
                )
            except ValueError:
                raise InputError(f"{path}, line {number}: expected a name and two limits, or N.") from None
            ranges[words[0]] = low, high
    return ranges


def with_ranges(chain: Chain, ranges: Mapping[str, Bounds], names: Collection[str]) -> Chain:
    """The chain with getdist's ranges: limits of the columns `names`, and equal ends for fixed parameters."""
    fixed = {name: low for name, (low, high) in ranges.items() if low == high and name not in names}
    bounds = {name: (low, high) for name, (low, high) in ranges.items() if low < high and name in names}
    return replace(chain, fixed=fixed, bounds=bounds)


def _numbers(settings: Mapping[str, str], key: str, root: str, *default: float) -> list[float]:
    """The numbers in a setting, which Fortran may write as 1d-3."""
    try:
        return [float(word.lower().replace("d", "e")) for word in settings.get(key, "").split()] or [*default]
    except ValueError:
        raise InputError(
            f"The settings of {root} have {key} = {settings[key]}, which is no number."
        ) from None


def _with_cosmomc_inputs(chain: Chain, inputs: Mapping[str, str]) -> Chain:
    """The chain with the priors in CosmoMC's .inputparams."""
    priors = {}
    for key in inputs:
        if match := re.fullmatch(r"param\[(.+)\]", key):
            # The centre, the limits, the starting width and the proposal's width.
            numbers = _numbers(inputs, key, chain.source)
            if len(numbers) == 5 and numbers[1] < numbers[2] and numbers[4] != 0:
                gaussian = _numbers(inputs, f"prior[{match[1]}]", chain.source)
                args = dict(zip(("loc", "scale"), gaussian, strict=False))
                priors[match[1]] = Prior("norm" if args else "uniform", numbers[1], numbers[2], args)
    return replace(chain.with_priors(priors, format="CosmoMC", kind="mcmc"), bounds=chain.bounds)


def write_getdist(
    root: str | Path,
    names: Sequence[str],
    values: ArrayLike,
    weights: ArrayLike,
    minus_log_post: ArrayLike,
    *,
    derived: Collection[str] = (),
    labels: Mapping[str, str] | None = None,
    ranges: Mapping[str, tuple[float | None, float | None]] | None = None,
    markov: bool = False,
    overwrite: bool = False,
) -> None:
    """Save samples that have no burn-in, for getdist and for `load`.

    Args:
        root: The files are ROOT.txt, ROOT.paramnames, ROOT.ranges and ROOT.properties.ini.
        names, values: The parameters, and their samples as (rows, parameters).
        weights, minus_log_post: Each row's weight and −ln(posterior).
        derived, labels: The names of those that were not sampled, and LaTeX by name.
        ranges: Hard limits by name, with None for none. Equal ends record a fixed parameter.
        markov: Whether successive rows are correlated.
        overwrite: Replace a chain at this root.
    """
    if Path(f"{root}.txt").exists() and not overwrite:
        raise InputError(f"{root}.txt exists already.")
    table = np.column_stack([weights, minus_log_post, values])
    properties = _PROPERTIES.format("mcmc" if markov else "uncorrelated", 1)
    _write(root, names, table, derived, labels or {}, ranges or {}, {".properties.ini": properties})


def write_recorded(root: Path, rows: Chain, run: record.Record) -> None:
    """Save a study's chain, with cobaya's columns of the prior and of each likelihood."""
    chain = record.with_record(rows, run)
    assert chain.log_prior is not None and chain.log_likelihood is not None
    terms = zip(file_names([*chain.log_likelihoods]), chain.log_likelihoods.values(), strict=True)
    columns = {**chain.columns, "minuslogprior": -chain.log_prior, "chi2": -2 * chain.log_likelihood}
    columns |= {f"chi2__{name}": -2 * values for name, values in terms}
    table = np.column_stack([chain.weights, -chain.log_prior - chain.log_likelihood, *columns.values()])
    ranges = {**chain.bounds, **{name: (value, value) for name, value in chain.fixed.items()}}
    properties = _PROPERTIES.format("uncorrelated", FORMAT_VERSION)
    sidecars = {record.SUFFIX: run.as_json(), ".properties.ini": properties}
    _write(root, [*columns], table, columns.keys() - chain.sampled, chain.labels, ranges, sidecars)


def _write(
    root: str | Path,
    names: Sequence[str],
    table: Array,
    derived: Collection[str],
    labels: Mapping[str, str],
    ranges: Mapping[str, tuple[float | None, float | None]],
    sidecars: Mapping[str, str],
) -> None:
    """Save the rows (weight, −ln posterior, *names), their names and ranges, and other files by suffix."""
    if table.shape[1] != len(names) + 2:
        raise InputError(f"Expected {len(names)} columns of values, got {table.shape[1] - 2}.")
    for name in (*names, *ranges):
        if not re.fullmatch(r"[^\s*?#]+", name):
            raise InputError(f"getdist cannot read a parameter named {name!r}.")
    # getdist needs the sampled parameters first.
    order = sorted(range(len(names)), key=lambda index: names[index] in derived)
    paramnames = "".join(
        f"{name}{'*' * (name in derived)}\t{' '.join(labels.get(name, '').split())}\n"
        for name in (names[index] for index in order)
    )
    limits = "".join(
        " ".join([name, *("N" if end is None or np.isinf(end) else repr(float(end)) for end in ends)]) + "\n"
        for name, ends in ranges.items()
    )
    with atomic(path := Path(f"{root}.txt")) as scratch:
        np.savetxt(scratch, table[:, [0, 1, *(index + 2 for index in order)]], fmt="%.9e")
        # Old rows must never be found under the new names.
        path.unlink(missing_ok=True)
        for suffix, text in {".paramnames": paramnames, ".ranges": limits, **sidecars}.items():
            write_text(Path(f"{root}{suffix}"), text)
