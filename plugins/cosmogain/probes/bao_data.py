"""The published BAO measurements."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import block_diag

from cosmogain.common.arrays import Array
from cosmogain.common.errors import unknown
from cosmogain.data import load_figures
from cosmogain.probes.gaussian import GaussianData
from cosmogain.probes.observables import Observables


class BAOData(NamedTuple):
    observables: Observables
    data: GaussianData
    surveys: frozenset[str]
    cites: frozenset[str]


def published(name: str) -> BAOData:
    """As distances over r_drag."""
    figures = load_figures("bao")
    if name.lower() not in figures["sets"]:
        raise unknown("BAO dataset", name, figures["sets"])
    blocks = [figures["blocks"][block] for block in figures["sets"][name.lower()]]
    rows = [row for block in blocks for row in block["rows"]]
    values = [row[2] / block.get("r_fid", 1) for block in blocks for row in block["rows"]]
    covariance = block_diag(*(_covariance(block) / block.get("r_fid", 1) ** 2 for block in blocks))
    return BAOData(
        Observables(np.array([row[0] for row in rows]), [f"{row[1]}/rd" for row in rows]),
        GaussianData(values, covariance, source=name),
        frozenset(survey for block in blocks for survey in block["surveys"]),
        frozenset(block["cite"] for block in blocks),
    )


def _covariance(block: Mapping[str, Any]) -> Array:
    if "inverse_covariance" in block:
        return np.asarray(np.linalg.inv(block["inverse_covariance"]))
    errors = np.array([row[3] for row in block["rows"]])
    correlation = np.eye(errors.size)
    for i, j, coefficient in block.get("correlations", ()):
        correlation[i, j] = correlation[j, i] = coefficient
    return np.asarray(correlation * np.outer(errors, errors))
