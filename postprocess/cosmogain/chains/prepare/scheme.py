"""Whether a second run added data to the first, or replaced them."""

from typing import NamedTuple

from cosmogain.chains.chain import BUILT_IN, Chain
from cosmogain.chains.checks import surveys
from cosmogain.chains.checks.consistency import redefined_likelihoods
from cosmogain.chains.checks.surveys import probe_of
from cosmogain.common.errors import listed
from cosmogain.common.options import option
from cosmogain.common.results import Aside, Withheld
from cosmogain.stats import Samples, gain
from cosmogain.stats.thresholds import SCHEMES_DIFFER_SIGMA, SCHEMES_MATTER_SIGMA


class Scheme(NamedTuple):
    """The scheme, notes on that choice, and why there is no surprise if neither is known to be right."""

    name: str
    notes: tuple[str, ...] = ()
    no_surprise: Withheld | None = None


def choose_scheme(first: Chain, second: Chain, asked: str | None, old: Samples, new: Samples) -> Scheme:
    """The scheme that the runs' likelihoods imply, or the `asked` one. `old` and `new` are their samples."""
    if not (first.likelihoods and second.likelihoods):
        return Scheme(asked) if asked else _with_built_in(first, second) or _unrecorded(old, new)
    if first.format.split()[0] != second.format.split()[0]:
        return Scheme(asked) if asked else _between_codes(first, second) or _unrecorded(old, new)
    lost = [name for name in first.likelihoods if name not in second.likelihoods]
    kept = [name for name in first.likelihoods if name in second.likelihoods]
    if asked == "replace":
        note = f"Both runs use {listed(kept)}, but replacing assumes independent data."
        return Scheme(asked, (note,) if kept else ())
    if asked is None and (changed := redefined_likelihoods(first, second)):
        reason = f"Both runs have {listed(changed)}, but with other options, so it may not be the same data."
        return Scheme("add", no_surprise=Withheld(f"{reason} Choose a scheme to get the surprise."))
    if not lost:
        return Scheme("add")
    lacks = f"The second run lacks the first one's {listed(lost)}"
    if asked == "add":
        return Scheme(asked, (f"{lacks}, but adding assumes that it has all of the first one's data.",))
    if not kept:
        return Scheme("replace", (f"{lacks}, so its data are taken to be independent, and to replace them.",))
    swapped = " Are the two in the wrong order?" if len(kept) == len(second.likelihoods) else ""
    reason = f"{lacks} and shares {listed(kept)}, so data were neither added nor replaced.{swapped}"
    return Scheme("add", no_surprise=Withheld(f"{reason} Choose a scheme to get the surprise regardless."))


def _with_built_in(first: Chain, second: Chain) -> Scheme | None:
    """The scheme by the runs' surveys, if one is a built-in posterior, which names no likelihoods."""
    if BUILT_IN not in (first.format, second.format):
        return None
    old, new = surveys.of_chain(first), surveys.of_chain(second)
    if old and new and not surveys.shared(old, new):
        return Scheme("replace", (Aside("The runs share no survey, so the second replaces the first."),))
    if first.format == second.format:
        reason = "Both saw the same CMB sky, so data were neither added nor replaced by independent ones."
        return Scheme(
            "add", no_surprise=Withheld(f"{reason} Choose a scheme to get the surprise regardless.")
        )
    return None


def _between_codes(first: Chain, second: Chain) -> Scheme | None:
    """The scheme by the kinds of probe alone, since each code has its own names for one data set."""
    old, new = ({probe_of(name) for name in chain.likelihoods} for chain in (first, second))
    if None not in old | new and not old & new:
        return Scheme(
            "replace", ("The runs use different probes, so the second is taken to replace the first.",)
        )
    if None not in old and old < new:
        return Scheme(
            "add", ("The second run has the first one's probes and more, so it is taken to add data.",)
        )
    return None


def _unrecorded(old: Samples, new: Samples) -> Scheme:
    """The scheme of runs that name no likelihoods: "add", with no surprise if "replace" differs."""
    added, replaced = (gain(old, new, scheme=s, estimator="gaussian").n_sigma for s in ("add", "replace"))
    unknown = "The files do not say whether the second run includes the first one's data."
    sigmas = [value for value in (added, replaced) if value is not None]
    both = " and ".join(
        f"{'has no significance' if value is None else f'is {value:.1f}σ'} if {case}"
        for value, case in ((added, "it does"), (replaced, "its data are independent"))
    )
    matters = max(sigmas, default=0) >= SCHEMES_MATTER_SIGMA
    if matters and (len(sigmas) == 1 or max(sigmas) - min(sigmas) > SCHEMES_DIFFER_SIGMA):
        choice = option("--scheme add or --scheme replace", "scheme='add' or scheme='replace'")
        reason = f"{unknown} The surprise {both}. Choose with {choice}."
        return Scheme("add", no_surprise=Withheld(reason))
    return Scheme(
        "add", (Aside(f"{unknown} It is taken to, unless you set the scheme: the surprise {both}."),)
    )
