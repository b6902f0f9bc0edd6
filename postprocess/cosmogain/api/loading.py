"""A `Chain` from whatever a user has: a path, the name of a built-in posterior, or an object."""

from collections.abc import Sequence
from typing import Any

from cosmogain.chains.chain import Chain
from cosmogain.chains.loading import load_with
from cosmogain.chains.prepare.choices import Choices


def load_all(sources: Sequence[Any]) -> list[Chain]:
    """The chains of a command. One that cobaya's `post` made finds its parent among those before it."""
    chains: list[Chain] = []
    for source in sources:
        chains.append(load_with(source, Choices(), None, earlier=chains))
    return chains
