"""The options that several commands share."""

import math
from typing import Annotated, Any

from typer import Option

from cosmogain.common.errors import InputError

Box = Annotated[
    str | None,
    Option(metavar="A=LOW:HIGH,...", help="The ranges of flat priors that the files do not record."),
]
Evaluate = Annotated[
    bool,
    Option(
        "--evaluate",
        help="Measure the surviving fraction of the prior by running the cobaya model. "
        "This runs any code that its YAML file names.",
    ),
]
Seed = Annotated[int, Option(min=0, help="The seed of the random draws.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Settings = Annotated[
    list[str] | None,
    Option(
        "--option", "-o", metavar="NAME=VALUE", help="An option of the probe, in YAML. Repeat it for more."
    ),
]
Params = Annotated[
    list[str] | None,
    Option(
        "--param",
        "-p",
        metavar="NAME=X",
        help="Fix a parameter (X is a number), or give it a flat prior (LOW:HIGH) or a Gaussian one "
        "(MEAN+-SD). Repeat it for more.",
    ),
]


def parse_box(text: str | None) -> dict[str, tuple[float, float]]:
    box = {}
    for entry in filter(str.strip, (text or "").split(",")):
        name, _, limits = entry.partition("=")
        try:
            low, high = map(float, limits.split(":"))
        except ValueError:
            raise InputError(f"--box takes ranges such as H0=40:100,ns=0.8:1.2, not {entry!r}.") from None
        box[name.strip()] = low, high
    return box


def parse_numbers(option: str, text: str | None, count: int) -> list[float | None]:
    """One number for all of `count` chains, or one for each; "auto" leaves one unset."""
    words = [word.strip().lower() for word in (text or "auto").split(",")]
    try:
        if len(words) in (1, count):
            return [None if word == "auto" else float(word) for word in words] * (count // len(words))
    except ValueError:
        pass
    raise InputError(f"{option} takes one number, or one for each of the {count} chains, not {text!r}.")


def parse_settings(pairs: list[str] | None) -> dict[str, Any]:
    from cobaya.yaml import InputSyntaxError, yaml_load

    settings = {}
    for pair in pairs or ():
        key, equals, text = pair.partition("=")
        if not equals:
            raise InputError(f"Expected NAME=VALUE, but got {pair!r}.")
        try:
            settings[key.strip()] = yaml_load(f"value: {text}")["value"]
        except InputSyntaxError:
            raise InputError(f"The value in {pair!r} is not valid YAML.") from None
    return settings


def parse_params(pairs: list[str] | None) -> dict[str, Any]:
    """As a cobaya `params` block."""
    return dict(map(_param, pairs or ()))


def _param(text: str) -> tuple[str, Any]:
    name, _, value = (part.strip() for part in text.replace("±", "+-").partition("="))
    if value.startswith("[") and value.endswith("]"):
        value = value[1:-1].replace(",", ":")
    separator = "+-" if "+-" in value else ":"
    try:
        numbers = [float(word) for word in value.split(separator)]
    except ValueError:
        numbers = []
    match numbers if all(map(math.isfinite, numbers)) else []:
        case [fixed]:
            return name, fixed
        case [low, high] if separator == ":" and low < high:
            return name, {"prior": {"min": low, "max": high}}
        case [mean, sd] if separator == "+-" and sd > 0:
            return name, {"prior": {"dist": "norm", "loc": mean, "scale": sd}}
    raise InputError(f"--param takes such as mnu=0.06, wa=-3:2 or calibration=1+-0.01, not {text!r}.")
