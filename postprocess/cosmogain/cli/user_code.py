"""Finding a user's own likelihood or theory, and saying where it failed."""

import sys
import traceback
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import FrameType


class WorkingDirectory:
    """A last finder for `sys.meta_path`, of the modules that a model names and those that they import.

    With the folder on `sys.path`, a file beside a chain would run whenever a library looks for an optional
    module of its name, as pandas does for numexpr.
    """

    def __init__(self) -> None:
        self._folder = Path.cwd()

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        frame = sys._getframe(1)
        while frame.f_back and _package(frame) in ("importlib", "_frozen_importlib"):
            frame = frame.f_back
        if path is None and self._asks_for_the_user(frame):
            return PathFinder.find_spec(name, [str(self._folder)])
        return None

    def _asks_for_the_user(self, frame: FrameType) -> bool:
        """Whether this import is cobaya's of a name in a model, or comes from a module in the folder."""
        code = frame.f_code
        if _package(frame) == "cobaya":
            return code.co_name == "load_module" or code.co_filename == "<string>"
        return Path(code.co_filename).with_suffix("").is_relative_to(self._folder / _package(frame))


def model_failure(error: BaseException) -> str | None:
    """One line on an exception from within a cobaya model, with its place in the user's code. Else None."""
    from cosmogain.models.fingerprint import is_foreign

    frames = list(traceback.walk_tb(error.__traceback__))
    packages = [_package(frame) for frame, _ in frames]
    if "cobaya" not in packages:
        return None
    within = frames[packages.index("cobaya") :]
    foreign = [(frame, line) for frame, line in within if is_foreign(_package(frame))]
    what = f"{type(error).__name__}: {error}"
    if not foreign:
        return f"The model failed with {what}"
    # The deepest line of the plugin itself, and not of a library that it calls.
    frame, line = [entry for entry in foreign if _package(entry[0]) == _package(foreign[0][0])][-1]
    return f"{frame.f_code.co_filename}, line {line}, in {frame.f_code.co_name}: {what}"


def _package(frame: FrameType) -> str:
    """The top-level package of a frame's code."""
    return str(frame.f_globals.get("__name__")).partition(".")[0]
