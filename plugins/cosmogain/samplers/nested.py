"""The cobaya sampler."""

import math
import re
import secrets
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from cobaya import mpi
from cobaya.collection import SampleCollection
from cobaya.sampler import Sampler

from cosmogain.chains.run_evidence import RESULT_FORMAT
from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError
from cosmogain.common.files import atomic, write_text
from cosmogain.common.mpi import Batch, MPIPool
from cosmogain.common.plugin import StopsClearly, stop
from cosmogain.common.results import Measured, Withheld
from cosmogain.data.citations import bibtex
from cosmogain.models.dependencies import Dependencies
from cosmogain.models.evaluator import Evaluator
from cosmogain.models.prior import from_cube, model_fraction
from cosmogain.samplers.checkpoint import Checkpoint
from cosmogain.samplers.integration import Draws, Integration
from cosmogain.samplers.old_output import require_disposable

_CHECKPOINT, _RESULT = "nested.h5", "logZ"
_LEAST = {"n_live": 1, "n_eff": 100, "n_networks": 0, "n_batch": 2, "checkpoint_every": 0, "seed": 0}
_REPORT_SECONDS = 30
_BLOCK = 32  # points that are evaluated together, if the model takes batches
# How many kept points are evaluated again on resuming: if nothing is known to have changed, and otherwise.
_SPOT_CHECKS, _THOROUGH_CHECKS = 256, 20_000
# What rounding on another machine may do: to ln L near its peak, and to any value against its usual size.
_SAME_LN_L, _SAME_FRACTION = 0.005, 1e-4


class Nested(StopsClearly, Sampler):
    r"""Nested sampling with nautilus \cite{Lange:2023ydq}: ln Z for the normalised prior, and samples.

    Args:
        n_live, n_eff, n_networks, n_batch, seed: As for `Integration`.
        checkpoint_every: The seconds between checkpoints.

    Its result is Z = ∫ L π dθ / f, where f is the share of the prior π that its cuts and the theory leave.
    """

    n_live: int = 1000
    n_eff: float = 10_000
    n_networks: int = 1
    n_batch: int = 256
    seed: int | None = None
    checkpoint_every: float = 60
    # getdist and cobaya cut no burn-in from a chain of this type.
    sampler_type: str = "nested"

    _at_resume_prefer_new = ["version", "n_eff", "checkpoint_every"]

    def __init__(self, info: Any, model: Any, output: Any = None, **settings: Any) -> None:
        # A sampler's arguments are not those of a likelihood, which StopsClearly passes on.
        try:
            Sampler.__init__(self, info, model, output, **settings)
        except InputError as error:
            raise stop("Nested", error) from None

    @classmethod
    def get_bibtex(cls) -> str:
        return bibtex(Nested.__doc__)

    def _set_rng(self) -> None:
        """Check the options before cobaya uses the seed."""
        for name, least in _LEAST.items():
            if (value := getattr(self, name)) is not None and not least <= value < math.inf:
                raise InputError(f"The option {name!r} is {value}, but must be finite and at least {least}.")
        super()._set_rng()

    def initialize(self) -> None:
        if not self.model.prior.d():
            raise InputError("There is nothing to sample: no parameter has a prior.")
        self._dependencies = Dependencies(self.model)
        self._evaluator = Evaluator(self.model)
        self._block = _BLOCK if self._evaluator.batches else 1
        if mpi.size() > (busy := -(-self.n_batch // self._block)):
            self.mpi_warning("With this n_batch, only %d of the %d ranks will have work.", busy, mpi.size())
        self._products: dict[str, Any] = {}
        self._not_numbers = self._replayed = 0

    def run(self) -> None:
        pool = MPIPool(lambda: mpi.get_mpi_comm() if mpi.more_than_one_process() else None)
        # cobaya itself passes exceptions on to the other ranks.
        with pool.together(Exception), pool.fair_threads():
            try:
                pool.lead(self._lead, {"posterior": self._tables, "theory": self._evaluator.computable})
            except (InputError, Withheld) as error:
                raise stop(self.get_name(), error) from None

    def samples(self, combined: bool = False, to_getdist: bool = False, **_: Any) -> Any:
        """The weighted samples on rank 0, or on every rank with either option."""
        return self.products(combined=combined, to_getdist=to_getdist).get("sample")

    def products(self, combined: bool = False, to_getdist: bool = False, **_: Any) -> dict[str, Any]:
        """`sample`, and the keys of the .logZ file; on rank 0, or on every rank with either option."""
        products = dict(self._products)
        if to_getdist and products:
            products["sample"] = products["sample"].to_getdist()
        return dict(mpi.share(products)) if combined or to_getdist else products

    @classmethod
    def output_files_regexps(cls, output: Any, info: Any = None, minimal: bool = False) -> list[Any]:
        prefix = re.escape(output.prefix + "." if output.prefix else "")
        return [(re.compile(prefix + rf"({re.escape(_CHECKPOINT)}|{_RESULT}|\d+\.txt)$"), None)]

    @classmethod
    def delete_output_files(cls, output: Any, info: Any = None) -> None:
        if output:
            try:
                require_disposable(output, cls.output_files_regexps(output)[0][0])
            except InputError as error:
                raise stop("Nested", error) from None
        super().delete_output_files(output, info)

    def _lead(self, batch: Batch) -> None:
        """The first rank's work: find the surviving prior fraction, integrate, and write the results."""
        self._batch, self._state = batch, self._starting_state()
        self._change = self._known_change()
        self._checks = _THOROUGH_CHECKS if self._change else _SPOT_CHECKS
        self._unchecked = min(len(self._state.successes), self._checks)
        self._saved_at = self._reported_at = time.monotonic()
        integration = Integration(
            partial(from_cube, self.model.prior.pdf),
            self._evaluate,
            self.model.prior.d(),
            seed=self._state.seed,
            n_live=self.n_live,
            n_eff=self.n_eff,
            n_networks=self.n_networks,
            n_batch=self.n_batch,
            saved=self._state.integration,
        )
        if integration.calls:
            self._require_same_likelihood(integration)
        fraction = model_fraction(
            self._evaluator, partial(self._succeeds, integration), seed=self._state.seed
        )
        self.log.info("A fraction %.4g of the prior box survives.", math.exp(fraction.value))
        while not integration.step():
            self._checkpoint(integration)
            if time.monotonic() - self._reported_at > _REPORT_SECONDS:
                self.log.info(integration.progress())
                self._reported_at = time.monotonic()
        self._checkpoint(integration, now=True)
        if self._not_numbers:
            self.log.warning("The likelihood was NaN at %d points, which count as zero.", self._not_numbers)
        self._finish(integration.draws(), fraction)

    def _starting_state(self) -> Checkpoint:
        """The checkpoint to resume from, or an empty one."""
        if not (self.output and self.output.is_resuming()):
            seed = secrets.randbits(32) if self.seed is None else self.seed
            return Checkpoint(seed, record=self._dependencies.at_start)
        if not (path := self._path(_CHECKPOINT)).exists():
            raise InputError(f"Cannot resume without {path}. Use --force to replace the old results.")
        return Checkpoint.read(path)

    def _known_change(self) -> str | None:
        """What has changed since the checkpoint was written, in words, or None."""
        record = self._state.record
        change = self._dependencies.change_since(record) if record else "the version of cosmogain"
        if change and self.output and self.output.is_resuming():
            self.log.info("There is a change in %s, so the kept points are evaluated again.", change)
        return change

    def _require_same_likelihood(self, integration: Integration) -> None:
        """Evaluate kept points again, and refuse to resume if they differ. An upgrade alone passes."""
        points, kept = integration.evaluated(self._checks)
        allowed = _rounding(kept, 1 + len(self.model.prior) + len(self.model.likelihood))
        for start in range(0, len(points), self.n_batch):
            batch = slice(start, start + self.n_batch)
            now = self._on_ranks(points[batch])
            if now.shape != kept[batch].shape:
                raise self._changed("it has other likelihoods, priors or derived parameters")
            same = np.isclose(now, kept[batch], rtol=0, atol=allowed[batch], equal_nan=True)
            if not same.all():
                row, column = np.argwhere(~same)[0]
                raise self._changed(
                    f"at one of its points {'a derived value or a term of ln L' if column else 'ln L'} was "
                    f"{kept[batch][row, column]:.6g} and is now {now[row, column]:.6g}"
                )

    def _changed(self, how: str) -> InputError:
        """The error for a checkpoint of another model."""
        where = f" There is a change in {self._change}." if self._change and self._state.record else ""
        return InputError(
            f"The model has changed since {self._path(_CHECKPOINT)} was written: {how}.{where} "
            "Restore the model, or start again with --force."
        )

    def _succeeds(self, integration: Integration, points: Array) -> Array:
        """Whether the theory computes each prior draw, skipping most that the checkpoint has seen."""
        known, start = self._state.successes, self._replayed
        self._replayed += len(points)
        again = points[: max(self._unchecked - start, 0)]
        if len(again) and self._batch("theory", again).tolist() != known[start : start + len(again)]:
            raise self._changed("the theory fails at other points of the prior")
        while len(known) < self._replayed:
            known += self._batch("theory", points[len(known) - start :][: self.n_batch]).tolist()
            self._checkpoint(integration if integration.calls else None)
        return np.array(known[start : self._replayed])

    def _evaluate(self, points: Array) -> Array:
        """`_on_ranks`, counting the likelihoods that are NaN."""
        table = self._on_ranks(points)
        self._not_numbers += int(np.isnan(table[:, 0]).sum())
        return table

    def _on_ranks(self, points: Array) -> Array:
        """`_table` over all ranks. Rounding depends on which points share a batch, so blocks are fixed."""
        padded = np.pad(points, ((0, -len(points) % self._block), (0, 0)), constant_values=np.nan)
        table: Array = self._batch("posterior", padded.reshape(-1, self._block, points.shape[1]))
        return table[: len(points)]

    def _tables(self, blocks: Array) -> Array:
        """`_table` of each block of points."""
        if self._evaluator.batches and len(blocks):
            return np.concatenate([self._table(block) for block in blocks])
        return self._table(blocks.reshape(-1, blocks.shape[-1]))

    def _table(self, points: Array) -> Array:
        """Rows of: ln L plus the `prior:` functions; each log-prior; each ln L; the derived parameters."""
        found = self._evaluator(points, cached=True)
        table = np.column_stack(
            [found.log_cuts + found.log_like, found.log_priors, found.log_likes, found.derived]
        )
        table[found.log_like == -np.inf] = -np.inf
        return table

    def _checkpoint(self, integration: Integration | None, *, now: bool = False) -> None:
        """Write the checkpoint if it is due."""
        if self.output and (now or time.monotonic() - self._saved_at >= self.checkpoint_every):
            self._state.record = self._dependencies.record()
            self._state.write(self._path(_CHECKPOINT), integration)
            self._saved_at = time.monotonic()

    def _finish(self, draws: Draws, fraction: Measured) -> None:
        """Normalise Z by the surviving prior fraction, and write the samples and the .logZ file."""
        result = {
            "format": RESULT_FORMAT,
            "logZ": draws.ln_z - fraction.value,
            "logZstd": math.hypot(draws.ln_z_err, fraction.error),
            "ln_prior_fraction": fraction.value,
            "ln_prior_fraction_err": fraction.error,
            "n_eff": float(1 / (draws.weights @ draws.weights)),
            "likelihood_calls": draws.calls,
            "seed": self._state.seed,
        }
        self._products = {"sample": self._collection(draws), **result}
        if self.output:
            table = self._products["sample"].data
            with atomic(self._path("1.txt")) as scratch:
                # cobaya's own precision, so that `post` writes the same rows back.
                np.savetxt(scratch, table.to_numpy(), fmt="%.8g", header=" ".join(table), encoding="utf-8")
            write_text(self._path(_RESULT), yaml.safe_dump(result, sort_keys=False))
        self.log.info("ln Z = %.4f +/- %.4f, from %d calls.", result["logZ"], result["logZstd"], draws.calls)

    def _collection(self, draws: Draws) -> Any:
        """The draws as cobaya's SampleCollection."""
        collection = SampleCollection(
            self.model, name="1", sample_type="nested", cache_size=len(draws.points)
        )
        parts = np.split(draws.extras, np.cumsum([len(self.model.prior), len(self.model.likelihood)]), axis=1)
        for point, weight, priors, likes, derived in zip(draws.points, draws.weights, *parts, strict=True):
            collection.add(point, logpriors=priors, loglikes=likes, derived=derived, weight=weight)
        return collection

    def _path(self, suffix: str) -> Path:
        """The output file with this suffix."""
        return Path(self.output.folder, f"{self.output.prefix}.{suffix}" if self.output.prefix else suffix)


def _rounding(table: Array, logarithms: int) -> Array:
    """How far each value of `Nested._table` may move. Its first row is the best point."""
    finite = np.where(np.isfinite(table), table, 0)
    allowed = _SAME_FRACTION * np.maximum(np.abs(finite), np.median(np.abs(finite), axis=0))
    # Against the peak, so that a large constant in ln L hides no change.
    allowed[:, :logarithms] = _SAME_LN_L + _SAME_FRACTION * np.abs(finite[:, :1] - finite[0, 0])
    return np.asarray(allowed)
