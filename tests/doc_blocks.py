"""Following a page of the docs as a reader would: save its files, run its code, and read the output."""

import re
import shlex
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from cobaya import get_model
from cobaya.log import LoggedError
from cobaya.yaml import yaml_load, yaml_load_file
from cosmologies import FAST, run

ROOT = Path(__file__).parents[1]
_FENCE = re.compile(r"^ *(```+|~~~+)(.*)\n((?:.*\n)*?) *\1$", re.MULTILINE)
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?")
_PROGRAMS = ("cosmogain", "cobaya-run", "cobaya-bib", "python")
_STUDY_KEYS = {"probes", "priors", "parts"}


class Block(NamedTuple):
    language: str
    text: str
    name: str | None
    """Of the file, if the text before it ends "as `NAME`:"."""


def blocks(page):
    for fence in _FENCE.finditer(page):
        named = re.search(r"\bas\s`(\S+)`:\s*\Z", page[: fence.start()])
        yield Block(fence[2].strip(), fence[3], named and named[1])


def prose(page):
    return _FENCE.sub("", page)


def commands(block):
    """Each command of a block, as its words."""
    lines = block.text.replace("\\\n", " ").splitlines()
    if block.language == "console":
        assert all(line.startswith("$ ") for line in lines), f"Output goes in a text block:\n{block.text}"
    for line in lines:
        for command in line.removeprefix("$ ").split("&&"):
            if words := shlex.split(command, comments=True):
                yield words


def launched(words):
    """The words without `mpiexec -n N` and the folder of a venv, and the number of ranks."""
    words = [word.removeprefix(".venv/bin/") for word in words]
    return (words[3:], int(words[2])) if words[:2] == ["mpiexec", "-n"] and words[3:] else (words, 1)


class Reader:
    """Works in the current folder. `stand_in(words)` is true if it has dealt with a command itself."""

    def __init__(self, need_real_data, stand_in):
        self._need_real_data, self._stand_in = need_real_data, stand_in
        self.printed = ""

    def follow(self, block, later):
        """`later` is the text of the page's remaining blocks."""
        if block.name:
            Path(block.name).write_text(block.text, encoding="utf-8")
            if re.search(rf"(?<!\w){re.escape(block.name.removesuffix('py'))}", later):
                return
        match block.language:
            case "console" | "sh":
                for words in commands(block):
                    self.run(words)
            case "python":
                self.run(["python", "-c", block.text])
            case "yaml" if yaml_load(block.text).keys() & _STUDY_KEYS:
                Path("block.yaml").write_text(block.text, encoding="utf-8")
                self.run(["cosmogain", "study", "block.yaml", "--overwrite"])
            case "yaml":
                self._evaluate(yaml_load(block.text))
            case "text" if not block.name:
                compare(block.text, self.printed)
            case _:
                pytest.fail(f"Nothing runs or uses this block:\n{block.text}")

    def run(self, words):
        words, ranks = launched(words)
        if not self._stand_in(words):
            self.execute(words, ranks)

    def execute(self, words, ranks=1):
        assert words[0] in _PROGRAMS, f"Nothing runs or checks {shlex.join(words)}"
        if words[:3] == ["cosmogain", "data", "fetch"]:
            self._need_real_data()  # so that it only verifies them
        result = run(*words, cwd=Path.cwd(), ranks=ranks)
        if result.returncode:
            self.fail(f"{shlex.join(words)}\n{result.stdout}{result.stderr}")
        self.printed += result.stdout

    def fail(self, message):
        """Or skip, if it is for want of the surveys' files."""
        if "cosmogain data fetch" in " ".join(message.split()):
            self._need_real_data()
        pytest.fail(message)

    def _evaluate(self, info):
        """A fragment is completed with `Fast`, a probe, and the parameters of flat ΛCDM and of its model."""
        assert info.keys() & {"theory", "likelihood"}, f"Neither a cobaya input nor a study: {info}"
        if "params" not in info:
            params = yaml_load_file(str(ROOT / "yaml_runs/blocks/lcdm.yaml"))
            if "olcdm" in str(info):
                params["omk"] = {"prior": {"min": -0.3, "max": 0.3}, "ref": 0.0}
            info = {
                "theory": {FAST: None},
                "likelihood": {"cosmogain.probes.BAO": None},
                "params": params,
            } | info
        try:
            model = get_model({key: info[key] for key in info.keys() - {"sampler", "output"}})
        except LoggedError as error:
            self.fail(str(error))
        _, result = model.get_valid_point(max_tries=1000, random_state=np.random.default_rng(0))
        assert np.isfinite(result.logpost)


def compare(shown, printed):
    """The same words, and numbers that agree to a tenth or in all but their last digit."""
    shown, printed = " ".join(shown.split()), " ".join(printed.split())
    found = re.search(f"({_NUMBER.pattern})".join(map(re.escape, _NUMBER.split(shown))), printed)
    assert found, f"The page shows\n{shown}\nbut its commands print\n{printed}"
    for number, actual in zip(_NUMBER.finditer(shown), found.groups(), strict=True):
        given = number[0]
        last_digit = 10.0 ** -len(given.partition(".")[2]) if "." in given and "e" not in given else 0
        # Another processor takes other draws. A quoted error then moves too, and a value within that error.
        if shown[: number.start()].endswith("± "):
            assert float(given) / 3 - last_digit <= float(actual) <= 3 * float(given) + last_digit, found[0]
            continue
        if error := re.match(r" ± (\d+\.?\d*)", shown[number.end() :]):
            last_digit += 2 * float(error[1])
        assert float(actual) == pytest.approx(float(given), rel=0.1, abs=2 * last_digit), found[0]
