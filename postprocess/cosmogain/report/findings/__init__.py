"""A study's answer in a few plain sentences, for the terminal, the page and Python alike.

They are worded from the lists of results.json alone, so that a finished study's folder gives the same ones.
"""

from collections.abc import Mapping
from typing import Any

from cosmogain.report.findings import agreement, gains, models
from cosmogain.report.findings.rows import LISTS, Finding, Lists, counted, finding

__all__ = ["UNTITLED", "Finding", "findings_of"]
UNTITLED = "Findings"
"""Their heading in a study without parts."""


def findings_of(results: Mapping[str, Any]) -> dict[str, list[Finding]]:
    """The findings under the title of each part, in the study's order. Without parts the title is empty."""
    lists = {
        name: rows
        for name, rows in results.items()
        if isinstance(rows, list) and all(isinstance(row, Mapping) and "model" in row for row in rows)
    }
    lists.pop("ranking", None)  # it spans the parts
    titles = dict.fromkeys(row.get("part", "") for rows in lists.values() for row in rows)
    written = map(str, results.get("study", {}).get("parts") or ())
    return {
        title: _of_part(
            {name: [] for name in LISTS}
            | {name: [row for row in rows if row.get("part", "") == title] for name, rows in lists.items()}
        )
        for title in dict.fromkeys([*written, *titles])
        if title in titles
    }


def _of_part(lists: Lists) -> list[Finding]:
    """Each question's answer, and what failed."""
    found = [
        *models.fits(lists),
        *agreement.consistency(lists),
        *gains.gains(lists),
        *agreement.tensions(lists),
    ] or [*models.evidences(lists)]
    if errors := [row["error"] for rows in lists.values() for row in rows if "error" in row]:
        failures = (f"Failed: {error}" for error in errors)
        found.append(finding(f"{counted(len(errors), 'row')} failed.", notes=failures))
    return found
