"""The options that several commands share."""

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
