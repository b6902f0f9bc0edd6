"""Whether a second run added data to the first, or replaced them."""

from cosmogain.chains.chain import Chain
from cosmogain.chains.checks.consistency import redefined_likelihoods
from cosmogain.chains.prepare.names import probe_of
from cosmogain.common.errors import listed
from cosmogain.stats import Samples, gain

_Choice = tuple[str, str | None, list[str]]


# The two schemes give one answer unless a significance reaches this many σ, and they differ by so many.
_NOTABLE, _DIFFERENT = 2.0, 0.5


def choose_scheme(first: Chain, second: Chain, asked: str | None, old: Samples, new: Samples) -> _Choice:
    """The scheme, why neither would be right, and notes. `old` and `new` are the compared samples."""
    if not (first.likelihoods and second.likelihoods):
        return (asked, None, []) if asked else _unrecorded(old, new)
    if first.format.split()[0] != second.format.split()[0]:
        return (asked, None, []) if asked else _between_codes(first, second) or _unrecorded(old, new)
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


def _between_codes(first: Chain, second: Chain) -> _Choice | None:
    """Each code has its own names for one data set, so only the kinds of probe can be compared."""
    old, new = ({probe_of(name) for name in chain.likelihoods} for chain in (first, second))
    if None not in old | new and not old & new:
        return (
            "replace",
            None,
            ["The runs use different probes, so the second is taken to replace the first."],
        )
    if None not in old and old < new:
        return (
            "add",
            None,
            ["The second run has the first one's probes and more, so it is taken to add data."],
        )
    return None


def _unrecorded(old: Samples, new: Samples) -> _Choice:
    """Samples cannot show whether data were added or replaced, so it matters only if the answers differ."""
    added, replaced = (gain(old, new, scheme=s, estimator="gaussian").n_sigma for s in ("add", "replace"))
    unknown = "The files do not say whether the second run includes the first one's data."
    sigmas = [value for value in (added, replaced) if value is not None]
    both = " and ".join(
        f"{'has no significance' if value is None else f'is {value:.1f}σ'} if {case}"
        for value, case in ((added, "it does"), (replaced, "its data are independent"))
    )
    if max(sigmas, default=0) >= _NOTABLE and (len(sigmas) == 1 or max(sigmas) - min(sigmas) > _DIFFERENT):
        return "add", f"{unknown} The surprise {both}. Choose with --scheme add or --scheme replace.", []
    return "add", None, [f"{unknown} It is taken to, unless you set the scheme: the surprise {both}."]
