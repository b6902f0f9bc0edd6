"""The comparison that a study has already made of two of its chains, with best fits from its optimiser."""

import json
from dataclasses import fields
from pathlib import Path
from typing import Any

from cosmogain.chains.chain import Chain
from cosmogain.chains.formats.record import STUDY_FORMAT
from cosmogain.stats.comparison.preference import ModelComparison


def study_comparison(simple: Chain, extended: Chain) -> ModelComparison | None:
    """The row of the study's results.json that compares these two chains, if they are still in its folder."""
    first, second = _row(simple), _row(extended)
    if not (first and second) or second.get("against") != first["model"]:
        return None
    if (first["data"], first.get("part")) != (second["data"], second.get("part")):
        return None
    return ModelComparison(**{field.name: second[field.name] for field in fields(ModelComparison)})


def _row(chain: Chain) -> dict[str, Any] | None:
    """The chain's row of `fits`. Its ln Z, to every digit, tells it from that of any other run."""
    if chain.format != STUDY_FORMAT:
        return None
    try:
        rows = json.loads((Path(chain.source).resolve().parents[1] / "results.json").read_bytes())["fits"]
        return next(row for row in rows if row["ln_z"] == chain.ln_z)  # type: ignore[no-any-return]
    except (OSError, ValueError, LookupError, TypeError, StopIteration):
        return None
