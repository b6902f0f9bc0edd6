"""Do the data agree, and which is the odd one out?"""

from collections.abc import Iterator
from typing import NamedTuple

from cosmogain.report.findings.rows import (
    MOST,
    Finding,
    Lists,
    Row,
    counted,
    finding,
    size_of,
    tension_in,
)
from cosmogain.report.wording import in_print
from cosmogain.stats import thresholds
from cosmogain.stats.tension.verdict import STATISTICS, Headline

_STATES = {"consistent": "are consistent", "undecided": "may or may not agree"}


def state_of(found: Headline) -> str:
    """What data sets with this tension are."""
    return _STATES.get(found.verdict, f"are in {found.verdict}")


def consistency(lists: Lists) -> Iterator[Finding]:
    """All data sets together in each model, and who is at fault unless that is as in the first."""
    odd, first = {row["model"]: row for row in lists["odd_ones_out"]}, None
    for row in (row for row in lists["consistency"] if not row["left_out"] and "error" not in row):
        best, own = tension_in(row), odd[row["model"]]
        subject = "they" if first else f"the {len(row['data'])} data sets together"
        state = f"{state_of(best)}: {size_of(best)}" if best else "have no measurable tension"
        blamed, verdict = (own["odd_ones_out"], {*own["suspects"]}), own["finding"]
        if blamed == first and any(blamed):
            who = "suspects are" if blamed[1] else "odd ones out are" if blamed[0][1:] else "odd one out is"
            verdict = f"The {who} the same."
        first = first or blamed
        reason = None if best else row["reasons"].get("tension")
        yield finding(f"In {in_print(row['model'])}, {subject} {state}. {verdict}", row, notes=[reason])


class _Test(NamedTuple):
    """Two data sets in one model, with the tension of their update, of their pair, or of both."""

    names: tuple[str, str]
    rows: list[tuple[Row, Headline]]

    @property
    def largest(self) -> Headline:
        return max((found for _, found in self.rows), key=lambda found: found.n_sigma)

    def worded(self, template: str) -> Finding:
        """The finding, in which `template` places both, model, state and size."""
        sizes = [
            size_of(found)
            + f" by {STATISTICS.get(found.statistic)}" * bool(self.rows[1:] and found.statistic)
            for _, found in self.rows
        ]
        text = template.format(
            both=" and ".join(map(in_print, self.names)),
            model=in_print(self.rows[0][0]["model"]),
            state=state_of(self.largest),
            size=", and ".join(sizes),
        )
        of_mocks = (
            row["mocks"].get("approximation") for row, found in self.rows if found.statistic == "mocks"
        )
        return finding(text, *(row for row, _ in self.rows), notes=of_mocks)


def tensions(lists: Lists) -> Iterator[Finding]:
    """The largest tensions between two data sets, and a count of the other tests."""
    named = [((row["probe"], row["prior"]), row) for row in lists["updates"] if "error" not in row]
    named += [((row["a"], row["b"]), row) for row in lists["pairs"] if "error" not in row]
    tests: dict[tuple[str, frozenset[str]], _Test] = {}
    for names, row in named:
        test = tests.setdefault((row["model"], frozenset(names)), _Test(names, []))
        if (found := tension_in(row)) and found.verdict != "undecided":
            test.rows.append((row, found))
    known = sorted((test for test in tests.values() if test.rows), key=lambda test: -test.largest.n_sigma)
    tense = [test for test in known if test.largest.verdict != "consistent"]
    worst: dict[frozenset[str], _Test] = {}
    for test in tense:
        worst.setdefault(frozenset(test.names), test)
    shown, rest = [*worst.values()][:MOST] or known[:1], []
    if tense and len(tense) == len(known) == len(shown) + 1:
        shown = tense
    template = "{both} {state} in {model}: {size}."
    if known[1:] and not tense:
        template = f"There is no tension in {len(known)} tests. "
        template += "The largest is {size}, between {both} in {model}."
    elif others := len(known) - len(shown):
        rest.append(_others(others, len(tense) - len(shown)))
    if unknown := len(tests) - len(known):
        rest.append(f"{counted(unknown, 'test')} could not measure a tension.")
    yield from (test.worded(template) for test in shown)
    if rest:
        yield finding(" ".join(rest))


def _others(count: int, tense: int) -> str:
    """The sentence on `count` further tests, of which some are `tense`."""
    limit = f"{thresholds.TENSION_SIGMA:g}σ"
    if count == 1:
        return f"The other test is below {limit}."
    if not tense:
        return f"The other {count} tests are below {limit}."
    return f"Of the other {count} tests, {tense} also {'reaches' if tense == 1 else 'reach'} {limit}."
