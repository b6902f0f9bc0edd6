"""The state of a nested run: one HDF5 file, always replaced whole."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from cosmogain.common.errors import InputError
from cosmogain.common.files import atomic, is_sealed, seal, unsealed
from cosmogain.models.dependencies import DependencyRecord
from cosmogain.samplers.integration import Integration

FORMAT = 1


@dataclass
class Checkpoint:
    """What a run needs to go on as if it had not been stopped."""

    seed: int
    successes: list[bool] = field(default_factory=list)
    """Whether the theory could compute each prior draw so far. The seed gives the draws again."""
    integration: Path | None = None
    """The file that holds nautilus's state, once it has one."""
    record: DependencyRecord | None = None
    """What the evaluations rest on. Version 0.2.0 kept none."""

    @classmethod
    def read(cls, path: Path) -> "Checkpoint":
        """The checkpoint in a file, once its checksum and format version are checked."""
        import h5py

        try:
            if (sealed := is_sealed(path)) and unsealed(path) is None:
                raise OSError("its checksum is wrong")
            with h5py.File(path, "r") as file:
                if (found := file.attrs["cosmogain_format"]) != FORMAT:
                    raise InputError(
                        f"{path} has checkpoint format {found}, and this version reads format {FORMAT}. "
                        "Finish the run with the version that began it, or start again with --force."
                    )
                successes = file["successes"][:].tolist()
                record = json.loads(file["dependencies"][()]) if sealed else None
                return cls(int(file.attrs["seed"]), successes, path if "sampler" in file else None, record)
        except (OSError, KeyError) as error:
            raise InputError(f"{path} is no usable checkpoint ({error}). Start again with --force.") from None

    def write(self, path: Path, integration: Integration | None) -> None:
        """Save it atomically, with the state of the `integration` if one has begun."""
        import h5py

        with atomic(path) as scratch:
            if integration:
                integration.save(scratch)
            with h5py.File(scratch, "a") as file:
                file.attrs.update(cosmogain_format=FORMAT, seed=str(self.seed))
                file["successes"] = np.array(self.successes, dtype=bool)
                file["dependencies"] = json.dumps(self.record)
            seal(scratch)
