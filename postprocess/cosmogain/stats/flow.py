"""The search for a normalising flow: layers are added greedily, for as long as the points support them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.stats.bend import best_bend
from cosmogain.stats.cloud import Cloud, Layer, unit
from cosmogain.stats.mixture import Mixture, grow_mixture, single_gaussian
from cosmogain.stats.walls import remove_walls
from cosmogain.stats.warp import best_warp, marginal_warp

_MOST_LAYERS = 14
# A route is followed while this many more steps like its last would put it in the lead.
_OPTIMISM = 3


@dataclass(frozen=True, eq=False)
class Flow:
    """Layers that take points (dim, n) to a Gaussian mixture."""

    layers: tuple[Layer, ...]
    base: Mixture
    merit: float
    """The mean log-likelihood of the fitted points, less the cost of the parameters."""

    def log_pdf(self, x: Array) -> Array:
        total: Array | float = 0.0
        for layer in self.layers:
            x, log_jacobian = layer.forward(x)
            total = total + log_jacobian
        return np.asarray(total + self.base.log_pdf(x))

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        x = self.base.sample(n, rng)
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
    """Layers, the points after them, and the cost of their parameters."""

    cloud: Cloud
    layers: tuple[Layer, ...] = ()
    cost: float = 0.0

    @property
    def merit(self) -> float:
        return self.cloud.log_likelihood - self.cost

    def then(self, layer: Layer) -> "_Stack":
        return _Stack(
            self.cloud.through(layer), (*self.layers, layer), self.cost + self.cloud.cost(layer.size)
        )

    def flow(self) -> Flow:
        return Flow(self.layers, single_gaussian(self.cloud), self.merit)


def fit_flow(cloud: Cloud, walls: Array) -> Flow:
    """The best of three routes: layers; each parameter's own warp and then layers; a mixture alone.

    A greedy first step can spoil a simple shape, as warping does a parabola, so none is taken for granted.
    """
    free = ~np.isfinite(walls).any(axis=1)
    start = warped = _Stack(cloud)
    for axis in np.flatnonzero(free):
        if warp := marginal_warp(cloud, int(axis)):
            warped = warped.then(warp)
    plain = _without_walls(start, walls)
    routes = [_layered(start, walls, plain)]
    if warped.merit > start.merit:
        routes.append(_layered(warped, walls, None))
    best = plain.flow()
    # Each route's latest merit, and how far it might still get.
    state = dict.fromkeys(routes, (best.merit, np.inf))
    mixture_tried = False
    while state:
        route = max(state, key=lambda route: state[route][1])
        merit, hope = state.pop(route)
        if hope >= best.merit and (flow := next(route, None)):
            state[route] = flow.merit, flow.merit + _OPTIMISM * abs(flow.merit - merit)
            best = max(best, flow, key=lambda flow: flow.merit)
            if len(flow.layers) > len(plain.layers) and not mixture_tried:
                state[_mixed(plain)], mixture_tried = (plain.merit, np.inf), True
    return best


def _layered(stack: _Stack, walls: Array, plain: _Stack | None) -> Iterator[Flow]:
    """`plain` is the stack with the walls removed, if that is known already."""
    free = ~np.isfinite(walls).any(axis=1)
    if free.any() and not free.all():
        # Bends of the free parameters leave the walls in place, and are simpler before those are removed.
        for _ in range(_MOST_LAYERS // 2):
            if not (bent := _step(stack, free)):
                break
            stack, plain = bent, None
    if plain is None:
        stack = _without_walls(stack, walls)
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
    for mixture, gain in grow_mixture(stack.cloud):
        yield Flow(stack.layers, mixture, stack.merit + gain)


def _without_walls(stack: _Stack, walls: Array) -> _Stack:
    layers, cloud = remove_walls(stack.cloud, walls)
    return _Stack(cloud, (*stack.layers, *layers), stack.cost)


def _step(stack: _Stack, only: Array | None) -> _Stack | None:
    """The stack with the best next layer, if one pays. With `only`, a bend of one of those parameters."""
    cloud = stack.cloud
    third_moments = cloud.third_moments()
    axes = unit(cloud.whitener.T)
    candidates: list[Layer | None]
    if only is None:
        directions = np.vstack([axes, cloud.telling_directions(third_moments)])
        candidates = [
            best_bend(cloud, directions, third_moments, pinned=False),
            best_warp(cloud, np.vstack([directions, unit(cloud.factor)])),
        ]
    else:
        candidates = [best_bend(cloud, axes[only], third_moments, pinned=True)]
    best = max([stack, *(stack.then(layer) for layer in candidates if layer)], key=lambda stack: stack.merit)
    return None if best is stack else best
