"""From cobaya's input to a model. Building one runs whatever code the input names."""

import logging
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from cosmogain.common.errors import InputError
from cosmogain.common.results import Withheld

Block = Mapping[str, Any]
"""A cobaya input, or one of its blocks."""


def build_model(info: Block, *, updated: bool = False, **options: bool) -> Any:
    """The cobaya model of an input. Unlike cobaya's `get_model`, this leaves the logging as it is.

    `updated` says that the input already has its components' defaults. `options` go to cobaya's `Model`.
    """
    from cobaya.input import update_info
    from cobaya.model import Model

    blocks = "params", "likelihood", "prior", "theory"
    full = info if updated else update_info({block: info[block] for block in blocks if info.get(block)})
    return Model(*map(full.get, blocks), packages_path=info.get("packages_path"), **options)


def partial_model(run: Block, likelihoods: Collection[str] = ()) -> Any:
    """The model of a run's updated input with only these likelihoods, and no derived parameters."""

    def without_outputs(block: str, names: Collection[str]) -> Block:
        return {n: {k: v for k, v in (run[block][n] or {}).items() if k != "output_params"} for n in names}

    params = {
        name: {**entry, "derived": False} if isinstance(entry, Mapping) and "value" in entry else entry
        for name, entry in run["params"].items()
        if not is_derived(entry)
    }
    # cobaya's `one` takes the parameters that only the other likelihoods used.
    likelihood = {**without_outputs("likelihood", likelihoods), "one": {"noise": None}}
    theory = without_outputs("theory", run.get("theory") or ())
    info = {**run, "params": params, "likelihood": likelihood, "prior": None, "theory": theory}
    return build_model(info, updated=True, skip_unused_theories=bool(likelihoods))


@contextmanager
def input_file(path: Path) -> Iterator[Block]:
    """A run's YAML file. Whatever its model raises within this becomes an InputError that names the file."""
    from cobaya.yaml import yaml_load_file

    # Standard output belongs to the result.
    with redirect_stdout(sys.stderr):
        try:
            yield yaml_load_file(str(path))
        except (InputError, Withheld):
            raise
        except Exception as error:  # the model is the user's code, and may raise anything
            raise InputError(f"Cannot evaluate {path}: {error}") from error


@contextmanager
def quietly() -> Iterator[None]:
    """Raise cobaya's errors as InputError, and keep it from logging them on every rank."""
    from cobaya.log import LoggedError, NoLogging

    try:
        with NoLogging(logging.CRITICAL):
            yield
    except LoggedError as error:
        raise InputError(str(error)) from None


@contextmanager
def independent_models() -> Iterator[None]:
    """Within this, each MPI rank builds and calls models on its own, and cobaya waits for no other."""
    from cobaya import mpi

    was_disabled = mpi.is_disabled()
    mpi.set_mpi_disabled()
    try:
        yield
    finally:
        mpi.set_mpi_disabled(was_disabled)


def requirements_of(component: Any) -> list[tuple[str, Any]]:
    """The products that a cobaya component asks for, each with its options."""
    from cobaya.model import as_requirement_list

    return list(as_requirement_list(component.get_requirements()))


def is_constant(param: Any) -> bool:
    """Whether an entry of a `params` block is a plain number."""
    return isinstance(param.get("value") if isinstance(param, Mapping) else param, int | float)


def is_derived(param: Any) -> bool:
    """Whether an entry of a `params` block is an output: neither sampled nor given."""
    return param is None or (isinstance(param, Mapping) and not param.keys() & {"prior", "value"})


def dropped(param: Any) -> Block:
    """The same entry of a `params` block, but kept from the theories and likelihoods."""
    return {**(param if isinstance(param, Mapping) else {"value": param}), "drop": True}
