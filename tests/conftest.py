import os
from pathlib import Path

# Test workers and MPI ranks already fill the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def _real_folder(folder, reason):
    if folder is not None and folder.is_dir():
        return folder
    if os.environ.get("COSMOGAIN_REQUIRE_DATA"):
        pytest.fail(reason)
    pytest.skip(reason)


def _mirror():
    folder = os.environ.get("COSMOGAIN_DATA")
    return Path(folder).resolve() if folder else None


@pytest.fixture(scope="session")
def real_data():
    """The folder of the surveys' files."""
    return _real_folder(_mirror(), "needs the surveys' files: set COSMOGAIN_DATA")


@pytest.fixture(scope="session")
def real_chains():
    """The folder of other people's chains."""
    mirror = _mirror()
    return _real_folder(mirror and mirror.parent / "chains", "needs a chains folder beside COSMOGAIN_DATA")
