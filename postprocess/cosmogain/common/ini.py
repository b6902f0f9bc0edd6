"""The ini files of CosmoMC and of CosmoSIS."""

import configparser
from collections.abc import Iterable
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from types import ModuleType

from cosmogain.common.errors import InputError
from cosmogain.common.tables.reading import open_text

Section = dict[str, str]


def read_cosmomc_ini(path: Path, *, environment: bool = False) -> tuple[Section, list[Path]]:
    """A file's own `key = value` lines, and the files that it names with INCLUDE and DEFAULT.

    With `environment`, $(NAME) stands for that environment variable.
    """
    getdist = _inifile()
    try:
        ini = getdist.IniFile(str(path), keep_includes=True, expand_environment_variables=environment)
    except (getdist.IniError, ValueError, IndexError) as error:
        raise InputError(f"Cannot read {path}: {str(error).removeprefix('Error: ')}.") from None
    values = {key: text.partition("#")[0].strip() for key, text in ini.params.items()}
    return values, [path.parent / name for name in (*ini.includes, *ini.defaults)]


def parse_cosmosis_ini(lines: Iterable[str], source: str) -> tuple[dict[str, Section], Section]:
    """Each section, and apart from them DEFAULT. A later line replaces an earlier one, as in CosmoSIS.

    A file that is written to be included has no heading, and its lines are in the section "top".
    """
    parser = configparser.ConfigParser(
        inline_comment_prefixes=(";", "#"), interpolation=None, strict=False, default_section=""
    )
    try:
        parser.read_file(["[top]", *lines], source)
    except configparser.ParsingError as error:
        number, line = error.errors[0]
        raise InputError(f"{source}, line {number - 1}: expected `key = value`, found {line[:40]}.") from None
    sections = {
        name: {k: text.strip("\"'") for k, text in parser[name].items()} for name in parser.sections()
    }
    return sections, sections.pop("DEFAULT", {})


@cache
def _inifile() -> ModuleType:
    """Our own copy of `getdist.inifile`, without the rest of getdist, which takes half a second to import."""
    package = find_spec("getdist")
    spec = package and PathFinder.find_spec("getdist.inifile", package.submodule_search_locations)
    assert spec and spec.loader
    module = module_from_spec(spec)
    # It reads gzipped files like any other text of ours, and does not print its errors into the results.
    vars(module).update(open=lambda name, **_: open_text(Path(name)), print=lambda *_: None)
    spec.loader.exec_module(module)
    return module
