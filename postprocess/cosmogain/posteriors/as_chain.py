"""A built-in posterior as a `Chain` of independent draws."""

import zlib
from collections.abc import Mapping

import numpy as np

from cosmogain.chains.chain import BUILT_IN, Chain
from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.parameters import MODELS, completed, default_priors
from cosmogain.posteriors.stored import StoredPosterior, built_in_models, is_computable, stored_posterior
from cosmogain.stats.polynomials import monomials

DRAWS = 50_000
_SOLVED, _HELD_OUT, _DEGREE = 300, 60, 3
# Of the spread of ln σ8.
_MOST_MISFIT = 0.02
_DERIVED = ("omegam", "omegab", "S8")
_SHAPE = ("H0", "ombh2", "omch2", "ns", "omk", "w", "wa", "mnu", "nnu")


def built_in_chain(name: str, model: str = "lcdm") -> Chain:
    """Draws from a built-in posterior, the same each time, with Ω_m, Ω_b, σ8 and S8 as derived columns."""
    stored = _in_model(name, model)
    source = name if model == "lcdm" else f"{name}:{model}"
    # Each has its own seed: the errors of a comparison take two chains' noise to be independent.
    draws = stored.density.sample(DRAWS, np.random.default_rng(zlib.crc32(source.encode())))
    columns = dict(zip(stored.names, np.ascontiguousarray(draws.T), strict=True))
    notes = [stored.approximation]
    if stored.late_model:
        rows, hubble = stored.late_model.hubble({**stored.fixed, **columns})
        columns = {name: values[rows] for name, values in columns.items()} | {"H0": hubble}
    if (sigma8 := _sigma8(columns, stored)) is None:
        notes.append("It has no sigma8, which could not be computed over all of its range.")
    else:
        columns["sigma8"] = sigma8
    # As columns, these are preferred in a comparison with a run that sampled them, and is flat in them.
    known = completed({**stored.fixed, **columns})
    columns |= {name: known[name] for name in _DERIVED if name in known}
    weights = np.ones(len(columns["H0"]))
    for values in (weights, *columns.values()):
        values.flags.writeable = False
    limits = zip(stored.names, stored.density.bounds.tolist(), strict=True)
    return Chain(
        source,
        BUILT_IN,
        columns,
        weights,
        (len(weights),),
        kind="independent",
        derived=frozenset(columns.keys() - set(stored.names)),
        cosmological=frozenset(stored.names),
        fixed=dict(stored.fixed),
        bounds={name: (low, high) for name, (low, high) in limits if np.isfinite([low, high]).any()},
        surveys=stored.surveys,
        notes=tuple(notes),
    )


def _in_model(name: str, model: str) -> StoredPosterior:
    """The shipped posterior, or else the one that its likelihoods give over the model's default ranges."""
    if model in built_in_models(name) or model not in MODELS or not is_computable(name):
        return stored_posterior(name, model=model)
    from cosmogain.posteriors.from_likelihoods import in_late_model
    from cosmogain.posteriors.late_model import FREE_MASS, LateModel

    theory = {"camb": {"extra_args": FREE_MASS if "mnu" in MODELS[model] else {}}}
    return in_late_model(stored_posterior(name), LateModel.of(default_priors(MODELS[model]), theory))


def _sigma8(columns: Mapping[str, Array], stored: StoredPosterior) -> Array | None:
    """σ8 at each draw: from a cubic through `Fast`'s ln(σ8 / √A_s) at a few, unless that misses others."""
    names = [name for name in _SHAPE if name in columns]
    shape = {name: columns[name] for name in names}
    x = np.array([np.log(columns[name]) if name == "H0" else columns[name] for name in names])
    x = (x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, keepdims=True)
    # The outermost draws are among those solved, so that the cubic never extrapolates.
    rows = np.r_[np.arange(_SOLVED), x.argmin(axis=1), x.argmax(axis=1)]
    amplitude = np.log(completed({"logA": columns["logA"]})["As"] / 1e-9) / 2
    try:
        terms, exact = monomials(x, _DEGREE).T, _solved(shape, rows, stored)
        fit = terms @ np.linalg.lstsq(terms[rows[_HELD_OUT:]], exact[_HELD_OUT:])[0]
        misfit = np.sqrt(np.mean((fit[:_HELD_OUT] - exact[:_HELD_OUT]) ** 2))
        if misfit > _MOST_MISFIT * (fit + amplitude).std():
            parts = np.array_split(np.arange(fit.size), fit.size // _SOLVED)
            fit = np.concatenate([_solved(shape, part, stored) for part in parts])
    except InputError:
        return None
    return np.asarray(np.exp(fit + amplitude))


def _solved(shape: Mapping[str, Array], rows: Array, stored: StoredPosterior) -> Array:
    """`Fast`'s ln σ8 at these rows, for A_s = 1e-9."""
    from cosmogain.theory.background import TODAY
    from cosmogain.theory.cosmology import Cosmology
    from cosmogain.theory.settings import Settings

    arguments = stored.late_model.fast["extra_args"] if stored.late_model else {}
    points = {**stored.fixed, **{name: values[rows] for name, values in shape.items()}, "As": 1e-9}
    kept, background = Settings.from_extra_args(arguments, None).backgrounds(points)
    if background is None or len(kept) < len(rows):
        raise InputError("Some draws have no expansion history.")
    return np.asarray(np.log(Cosmology(background, points).sigma8(TODAY)[:, 0]))
