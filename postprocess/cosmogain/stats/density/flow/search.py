"""The search for a normalising flow: layers are added greedily, for as long as the points support them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.stats.density.flow.coupling import best_coupling
from cosmogain.stats.density.flow.spline import best_spline, marginal_spline
from cosmogain.stats.density.flow.training_set import Layer, TrainingSet
from cosmogain.stats.density.flow.truncation import remove_edges
from cosmogain.stats.density.mixture import Mixture, grow_mixture, single_gaussian
from cosmogain.stats.linalg import unit

_MOST_LAYERS = 14


@dataclass(frozen=True, eq=False)
class Flow:
    """Layers that take points (dim, n) to a Gaussian mixture."""

    layers: tuple[Layer, ...]
    base: Mixture
    penalised: float
    """The mean log-likelihood of the fitted points, less the penalty for the parameters."""
    steps: tuple[float, ...]
    """The gain in that from each layer or component that was searched for."""

    @property
    def misfit(self) -> float:
        """A rough guess at the relative entropy from the truth to the flow, in nats.

        A flow that has found the true shape gets there in a few large steps. One that only approaches it
        takes many small ones, and leaves about half as much again undone.
        """
        later = np.array(self.steps[1:])
        return float(later @ np.exp(-later / 0.1) / 2)

    def log_pdf(self, x: Array) -> Array:
        total: Array | float = 0.0
        for layer in self.layers:
            x, log_jacobian = layer.forward(x)
            total = total + log_jacobian
        return np.asarray(total + self.base.log_pdf(x.T))

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        x = self.base.sample(n, rng).T
        for layer in reversed(self.layers):
            x = layer.inverse(x)
        return x

    def scores(self, x: Array) -> Array:
        """Functions (k, n) that approximately span the ways in which other samples would change `log_pdf`."""
        rows = []
        for layer in self.layers:
            rows.append(layer.scores(x))
            x, _ = layer.forward(x)
        return np.vstack([*rows, self.base.scores(x)])


@dataclass(frozen=True, eq=False)
class _Stack:
    """Layers, the points after them, and the penalty for their parameters."""

    data: TrainingSet
    layers: tuple[Layer, ...] = ()
    penalty: float = 0.0
    steps: tuple[float, ...] = ()

    @property
    def penalised(self) -> float:
        """The mean log-likelihood, less the penalties for the layers' parameters."""
        return self.data.log_likelihood - self.penalty

    def then(self, layer: Layer) -> "_Stack":
        """With one more layer."""
        penalty = self.penalty + self.data.penalty(layer.size)
        return _Stack(self.data.through(layer), (*self.layers, layer), penalty, self.steps)

    def flow(self) -> Flow:
        """The flow of these layers and one Gaussian."""
        return Flow(self.layers, single_gaussian(self.data), self.penalised, self.steps)


@dataclass(eq=False)
class _Route:
    """One line of search: the ever larger flows that it yields, and the last of them."""

    flows: Iterator[Flow]
    flow: Flow
    reachable: float = np.inf
    """The penalised log-likelihood that it might still reach."""


def fit_flow(data: TrainingSet, edges: Array) -> Flow:
    """The best of three routes: layers; each parameter's own spline and then layers; a mixture alone.

    A greedy first step can spoil a simple shape, as a spline does a parabola, so none is taken for granted.
    """
    free = ~np.isfinite(edges).any(axis=1)
    start = splined = _Stack(data)
    for axis in np.flatnonzero(free):
        if spline := marginal_spline(data, int(axis)):
            splined = splined.then(spline)
    plain = _without_edges(start, edges)
    best = plain.flow()
    routes = [_Route(_layered(start, edges, plain), best)]
    if splined.penalised > start.penalised:
        routes.append(_Route(_layered(splined, edges, None), best))
    mixture_tried = False
    while routes := [route for route in routes if route.reachable >= best.penalised]:
        route = max(routes, key=lambda route: route.reachable)
        if (flow := next(route.flows, None)) is None:
            # One Gaussian after few steps has found the shape, and no other route need be tried.
            if route.flow is best and len(best.base.shares) == 1 and len(best.steps) <= 3:
                break
            routes.remove(route)
            continue
        # Each dimension may gain as much from a layer, whereas a mixture's gains fall off quickly.
        steps_left = 2 if len(flow.base.shares) > 1 else max(3, data.dim)
        route.flow, route.reachable = (
            flow,
            flow.penalised + steps_left * abs(flow.penalised - route.flow.penalised),
        )
        best = max(best, flow, key=lambda flow: flow.penalised)
        if len(flow.layers) > len(plain.layers) and not mixture_tried:
            routes.append(_Route(_mixed(plain), plain.flow()))
            mixture_tried = True
    return best


def _layered(stack: _Stack, edges: Array, plain: _Stack | None) -> Iterator[Flow]:
    """Flows with one more layer each, then mixtures. `plain` is the stack without edges, if known."""
    free = np.asarray(np.isinf(edges).all(axis=1))
    if free.any() and not free.all():
        # Couplings of the free parameters leave the edges in place, and are simpler before those go.
        for _ in range(_MOST_LAYERS // 2):
            if not (coupled := _step(stack, free)):
                break
            stack, plain = coupled, None
    if plain is None:
        stack = _without_edges(stack, edges)
        yield stack.flow()
    else:
        stack = plain
    for _ in range(_MOST_LAYERS):
        if not (deeper := _step(stack, None)):
            break
        stack = deeper
        yield stack.flow()
    yield from _mixed(stack)


def _mixed(stack: _Stack) -> Iterator[Flow]:
    """Flows with the stack's layers and one more mixture component each."""
    flow = stack.flow()
    for mixture, gain in grow_mixture(stack.data):
        penalised = stack.penalised + gain
        flow = Flow(stack.layers, mixture, penalised, (*flow.steps, penalised - flow.penalised))
        yield flow


def _without_edges(stack: _Stack, edges: Array) -> _Stack:
    """The stack with a truncation layer for each bounded parameter."""
    layers, data = remove_edges(stack.data, edges)
    return _Stack(data, (*stack.layers, *layers), stack.penalty, stack.steps)


def _step(stack: _Stack, only: Array | None) -> _Stack | None:
    """The stack with the best next layer, if one pays. With `only`, a coupling of one of those axes."""
    data = stack.data
    third_moments = data.third_moments()
    axes = unit(data.whitener.T)
    directions, best = axes if only is None else axes[only], stack
    if only is None:
        directions = np.vstack([axes, data.non_gaussian_directions(third_moments)])
        spline = best_spline(data, np.vstack([directions, unit(data.factor)]))
        if spline and (splined := stack.then(spline)).penalised > best.penalised:
            best = splined
    layer = best_coupling(
        data, directions, third_moments, pinned=only is not None, rival=best.penalised - stack.penalised
    )
    if layer and (coupled := stack.then(layer)).penalised > best.penalised:
        best = coupled
    return None if best is stack else replace(best, steps=(*stack.steps, best.penalised - stack.penalised))
