"""A name for a chain that is in no file, so that it can stand where a study or a forecast takes a path."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from cosmogain.chains.chain import Chain
from cosmogain.chains.checks import surveys
from cosmogain.chains.loading import NAMED, load

_MARKS = ("sampled", "getParamNames", "sampled_params", "columns", "lengths")


class _Name(str):
    """It keeps its chain alive, and so in `NAMED`. A copy is plain text."""

    chain: Chain

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (str(self),)


def with_names(value: Any) -> Any:
    """The value with text in place of each path and each chain in it, at any depth of lists and mappings.

    `load` knows a chain's name while the result is held. The name has a checksum of the chain, so that a
    study is not resumed with another.
    """
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return {key: with_names(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [with_names(entry) for entry in value]
    return _named(load(value)) if any(hasattr(value, mark) for mark in _MARKS) else value


def _named(chain: Chain) -> _Name:
    # Its surveys may be found from files beside it, which its new name will not lead to.
    held = surveys.of_chain(chain)
    facts = chain.names, chain.sampled, chain.fixed, chain.bounds, chain.prior_functions, sorted(held)
    digest = hashlib.sha256(repr(facts).encode() + chain.weights.tobytes() + chain.values.tobytes())
    # A + in a prior's name joins data sets.
    name = _Name(f"{Path(chain.source).name.replace('+', '_')} (in memory, {digest.hexdigest()[:12]})")
    name.chain = NAMED.setdefault(str(name), replace(chain, source=str(name), surveys=held))
    return name
