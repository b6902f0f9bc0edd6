"""Whether many runs agree: all together, each against the rest, and which are the odd ones out."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from functools import cache, partial
from typing import Any

from cosmogain.chains import subsets
from cosmogain.chains.chain import Bounds, Chain
from cosmogain.chains.checks.consistency import joint_mismatch
from cosmogain.chains.comparison import compare
from cosmogain.chains.priors.box import with_boxes
from cosmogain.chains.run_concordance import (
    EvidenceOf,
    RunConcordance,
    concordance_of_chains,
    evidence_finder,
    objections_to,
    unchecked,
)
from cosmogain.common.errors import InputError
from cosmogain.common.results import Measured, Withheld, attempt, flat
from cosmogain.stats import Concordance
from cosmogain.stats.tension.odd_ones_out import (
    MOST_DATA_SETS,
    Names,
    OddOnesOut,
    corrected,
    odd_ones_out,
    tension_of,
)
from cosmogain.stats.tension.run import Need
from cosmogain.stats.tension.significance import Significance
from cosmogain.stats.tension.verdict import Headline


@dataclass(frozen=True)
class LeftOut:
    """One data set against the rest. In `concordance` the rest are A, and it is B."""

    name: str
    concordance: Concordance | None = None
    bits: float | None = None
    """What it adds to the rest, in the cosmological parameters."""
    bits_err: float | None = None
    bits_sys_err: float | None = None
    rest: Concordance | None = None
    """Of the rest among themselves."""
    method: str | None = None
    """Where the rest's posterior is from: "run", "gaussian" or "reweighted"."""
    reason: str | None = None
    """Why there is no concordance, or no `bits`."""

    @property
    def tension(self) -> Headline | None:
        """With the rest, before any correction."""
        return self.concordance.tension if self.concordance else None


@dataclass(frozen=True, kw_only=True)
class RunConsistency(OddOnesOut):
    """The tension of all the runs together and of each against the rest, and who is at fault."""

    together: RunConcordance
    left_out: tuple[LeftOut, ...]

    def as_dict(self) -> dict[str, Any]:
        """What `cosmogain concordance --json` prints: the keys of two runs, and more."""
        finding = {field.name: getattr(self, field.name) for field in fields(OddOnesOut)}
        rows = [
            {"left_out": each.name, "method": each.method, "reason": each.reason}
            | {key: getattr(each, key) for key in ("bits", "bits_err", "bits_sys_err")}
            | left_out_numbers(each.concordance, each.rest, len(self.left_out))
            for each in self.left_out
        ]
        return self.together.as_dict() | finding | {"consistency": rows}


def headline_numbers(found: Concordance | None) -> dict[str, Any]:
    """A concordance's keys, with `p_value` and `n_sigma` from its headline."""
    best = found.tension if found else None
    quoted = {field.name: best and getattr(best, field.name) for field in fields(Significance)}
    return (asdict(found) if found else {"ln_c": None}) | quoted


def left_out_numbers(found: Concordance | None, rest: Concordance | None, count: int) -> dict[str, Any]:
    """The keys of one of `count` data sets against the rest, but for its gain."""
    fair = corrected(found.tension, count) if found and found.tension else None
    surprise, among = found and found.surprise_b_given_a, rest and rest.tension
    return headline_numbers(found) | {
        **{f"corrected_{key}": fair and getattr(fair, key) for key in ("p_value", "n_sigma", "n_sigma_err")},
        **{f"surprise_{key}": surprise and getattr(surprise, key) for key in ("bits", "bits_err")},
        "rest_tension": among and asdict(among),
    }


def run_consistency(
    separate: Mapping[str, Chain],
    joint: Chain,
    *,
    rests: Sequence[Chain] = (),
    params: str | Sequence[str] | None = None,
    box: Mapping[str, Bounds] | None = None,
    prior_fraction: float | Sequence[float | None] | None = None,
    evaluate: bool = False,
    ignore_names: bool = False,
    seed: int = 0,
) -> RunConsistency:
    """Test three or more independent data sets together, and each against the rest.

    Where the run of the rest is not given, it is made from Gaussian likelihoods or by reweighting the joint
    run, if the runs pass the tests for either.

    Args:
        separate: The run of each data set, by its name.
        joint: The run of all of them.
        rests: Runs of some of them, which are recognised by their likelihoods.
        params, box, prior_fraction, evaluate, ignore_names, seed: As in `run_concordance`.

    Returns:
        The finding, with the statistics that it rests on.
    """
    if not 3 <= len(separate) <= MOST_DATA_SETS:
        raise InputError(f"This takes from 3 to {MOST_DATA_SETS} separate runs, not {len(separate)}.")
    chains = with_boxes([*separate.values(), joint, *rests], box or {})
    chains, rests = chains[: len(separate) + 1], chains[len(separate) + 1 :]
    objections = objections_to(chains, ignore_names, [*separate, "the joint run"])[0]
    if reason := objections.get(Need.SEPARATE) or objections.get(Need.JOINT):
        raise InputError(f"Give each data set's own run, and last the run of all, but: {reason}")
    evidence_of = evidence_finder(chains, prior_fraction, evaluate, seed)
    # The names have been checked, and stand-ins have none.
    test = partial(concordance_of_chains, ignore_names=True, shift="if needed", seed=seed)
    together = test(chains, evidence_of, params=params)
    notes = (*unchecked(chains, ignore_names), *together.concordance.notes)
    together = replace(together, concordance=replace(together.concordance, notes=notes))
    runs = _Subsets(dict(zip(separate, chains, strict=False)), chains[-1], rests, evidence_of, seed)

    def tested(*group: Chain, with_ln_c: bool) -> Concordance:
        known = params if all(chain.find(n) for chain in group for n in together.concordance.params) else None
        return test(
            group, evidence_of if with_ln_c and together.evidences else None, params=known
        ).concordance

    def among(dropped: Names) -> Concordance | None:
        if isinstance(made := runs.without(dropped), Withheld):
            return None
        return tested(
            *(run for n, run in runs.separate.items() if n not in dropped), made[0], with_ln_c=False
        )

    def left_out(name: str) -> LeftOut:
        if isinstance(made := runs.without((name,)), Withheld):
            return LeftOut(name, reason=made.reason)
        found = tested(made[0], runs.separate[name], runs.joint, with_ln_c=True)
        bits = attempt(lambda: _bits(made[0], runs.joint, found.params, seed))
        reason = bits.reason if isinstance(bits, Withheld) else None
        return LeftOut(name, found, **flat("bits", bits), rest=among((name,)), method=made[1], reason=reason)

    each = tuple(map(left_out, separate))
    against_rest = {one.name: tension_of(one.concordance) for one in each}
    without: dict[Names, Any] = {(one.name,): tension_of(one.rest) for one in each}
    without[()] = tension_of(together.concordance)
    while new := [
        dropped for dropped in odd_ones_out(against_rest, without).untested if dropped not in without
    ]:
        without |= {dropped: tension_of(among(dropped)) for dropped in new}
    return RunConsistency(**vars(odd_ones_out(against_rest, without)), together=together, left_out=each)


def _bits(rest: Chain, joint: Chain, params: Sequence[str], seed: int) -> Measured:
    """The gain from the rest to all."""
    found = compare(rest, joint, params=params, scheme="add", seed=seed).gain
    if found.bits is None:
        raise Withheld(found.reason)
    return Measured(found.bits, found.bits_err or 0.0, systematic=found.bits_sys_err or 0.0)


class _Subsets:
    """The run without some data sets: the user's, or else a stand-in. Each is made once."""

    def __init__(
        self,
        separate: Mapping[str, Chain],
        joint: Chain,
        given: Sequence[Chain],
        evidence_of: EvidenceOf,
        seed: int,
    ) -> None:
        self.separate, self.joint, self._seed = separate, joint, seed
        self._evidence = evidence_of(joint)
        self._given = {self._lacking(chain): chain for chain in given}
        self.without = cache(lambda dropped: attempt(lambda: self._made(dropped)))

    def _lacking(self, chain: Chain) -> Names:
        """The data sets that a given run leaves out."""
        held = {
            name: run for name, run in self.separate.items() if {*run.likelihoods} <= {*chain.likelihoods}
        }
        if not chain.likelihoods or not 2 <= len(held) < len(self.separate):
            raise InputError(
                f"By its likelihoods' names, {chain.source} is no run of some of these data sets."
            )
        if mismatch := joint_mismatch([*held.values(), chain], [*held, chain.source]):
            raise InputError(mismatch)
        return tuple(name for name in self.separate if name not in held)

    def _made(self, dropped: Names) -> tuple[Chain, str]:
        """The run, and the method by which it was had."""
        if dropped in self._given:
            return self._given[dropped], "run"
        kept = [run for name, run in self.separate.items() if name not in dropped]
        arguments = kept, [self.separate[name] for name in dropped], self.joint, self._evidence
        try:
            return subsets.from_gaussians(*arguments, self._seed), "gaussian"
        except Withheld as first:
            try:
                return subsets.by_reweighting(*arguments), "reweighted"
            except Withheld as second:
                raise Withheld(f"{first} {second}") from None
