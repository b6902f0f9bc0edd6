"""Whether a second run added data to the first, or replaced them."""

from cosmogain.chains.chain import Chain
from cosmogain.chains.consistency import redefined_likelihoods
from cosmogain.chains.matching import listed
from cosmogain.chains.names import probe_of

_Choice = tuple[str, str | None, list[str]]


def choose_scheme(first: Chain, second: Chain, asked: str | None) -> _Choice:
    """The scheme, why neither would be right, and notes."""
    if not (first.likelihoods and second.likelihoods):
        return asked or "add", None, []
    if first.format.split()[0] != second.format.split()[0]:
        return (asked, None, []) if asked else _between_codes(first, second)
    lost = [name for name in first.likelihoods if name not in second.likelihoods]
    kept = [name for name in first.likelihoods if name in second.likelihoods]
    if asked == "replace":
        note = f"Both runs use {listed(kept)}, but replacing assumes independent data."
        return asked, None, [note] if kept else []
    if asked is None and (changed := redefined_likelihoods(first, second)):
        reason = f"Both runs have {listed(changed)}, but with other options, so it may not be the same data."
        return "add", f"{reason} Choose a scheme to get the surprise.", []
    if not lost:
        return "add", None, []
    lacks = f"The second run lacks the first one's {listed(lost)}"
    if asked == "add":
        return asked, None, [f"{lacks}, but adding assumes that it has all of the first one's data."]
    if not kept:
        return "replace", None, [f"{lacks}, so its data are taken to be independent, and to replace them."]
    swapped = " Are the two in the wrong order?" if len(kept) == len(second.likelihoods) else ""
    reason = f"{lacks} and shares {listed(kept)}, so data were neither added nor replaced.{swapped}"
    return "add", f"{reason} Choose a scheme to get the surprise regardless.", []


def _between_codes(first: Chain, second: Chain) -> _Choice:
    """Each code has its own names for one data set, so only the kinds of probe can be compared."""
    old, new = ({probe_of(name) for name in chain.likelihoods} for chain in (first, second))
    if None not in old | new and not old & new:
        return (
            "replace",
            None,
            ["The runs use different probes, so the second is taken to replace the first."],
        )
    return "add", None, ["The second run is assumed to include the first one's data. If not, set the scheme."]
