"""The results of a study that has been run."""

import json
from os import PathLike
from pathlib import Path

from cosmogain.common.errors import InputError
from cosmogain.report.answers.study import StudyResult
from cosmogain.study.store.folder import FORMAT_VERSION, RESULTS


def load_study(folder: str | PathLike[str]) -> StudyResult:
    """Open the results of a finished study, running nothing.

    Args:
        folder: The study's output folder, or its results.json.

    Returns:
        What `run_study` returned.
    """
    path = Path(folder).expanduser()
    path = path if path.is_file() else path / RESULTS
    try:
        content = json.loads(path.read_text(encoding="utf-8"))
    except OSError:
        raise InputError(f"There is no finished study at {folder}: {path} cannot be read.") from None
    except ValueError:
        raise InputError(f"{path} is damaged: it is not JSON. Run the study again.") from None
    if not (isinstance(content, dict) and content.keys() >= {"format_version", "updates"}):
        raise InputError(f"{path} does not hold the results of a study.")
    if (found := content["format_version"]) != FORMAT_VERSION:
        raise InputError(
            f"{path} has format {found}, and this version reads format {FORMAT_VERSION}. Upgrade cosmogain."
        )
    return StudyResult.of(content, path.parent)
