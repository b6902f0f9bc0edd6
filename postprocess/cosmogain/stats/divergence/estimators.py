"""The table of estimators of the gain, and the choice among them.

An estimator takes an `Update`, and returns D in nats as a `Measured` or raises `Withheld`.
"""

from collections.abc import Callable

from cosmogain.common.results import Aside, Measured, Withheld, attempt
from cosmogain.stats.divergence.from_densities import flow_gain
from cosmogain.stats.divergence.from_likelihood import likelihood_gain
from cosmogain.stats.divergence.from_moments import moments_gain, moments_in_place_of_flow, why_not_flow
from cosmogain.stats.divergence.from_shapelets import shapelet_gain
from cosmogain.stats.divergence.update import Update

_BY_NAME: dict[str, Callable[[Update], Measured]] = {
    "flow": flow_gain,
    "likelihood": likelihood_gain,
    "shapelet": shapelet_gain,
    "gaussian": moments_gain,
}
ESTIMATORS = ("auto", *_BY_NAME)


def estimate(update: Update, estimator: str) -> tuple[str, Measured | Withheld, tuple[str, ...]]:
    """The name of the estimator that was used, its D in nats, and notes on any that "auto" passed over."""
    if estimator != "auto":
        return estimator, attempt(lambda: _BY_NAME[estimator](update)), ()
    notes: tuple[str, ...] = ()
    if update.log_likelihood is not None:
        try:
            return "likelihood", likelihood_gain(update), ()
        except Withheld as withheld:
            notes = (Aside(f"The likelihood was not used. {withheld.reason}"),)
    if why := why_not_flow(update):
        return "gaussian", attempt(lambda: moments_in_place_of_flow(update, why)), notes
    return "flow", attempt(lambda: flow_gain(update)), notes
