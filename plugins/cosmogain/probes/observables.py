"""The standard observables, each a function of z times powers of what theories give."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from cosmogain.common.arrays import Array, Scalars, column
from cosmogain.common.points import PointLabels
from cosmogain.models.fiducial import COSMOLOGY
from cosmogain.theory.background import Background, Redshifts
from cosmogain.theory.background.quadrature import HUBBLE_DISTANCE

_LIGHT = 100 * HUBBLE_DISTANCE  # km/s
_ANGULAR, _HUBBLE, _GROWTH, _SIGMA8 = _PRODUCTS = "angular_diameter_distance", "Hubble", "fsigma8", "sigma8_z"
_GET_ANGULAR = f"get_{_ANGULAR}"


class Quantity(NamedTuple):
    """factor(z) × Π product^power. One that holds only `today` has no redshift."""

    unit: str
    powers: Mapping[str, float]
    factor: Callable[[Array], Array | float] = lambda z: 1.0
    today: bool = False

    @property
    def is_distance(self) -> bool:
        """Whether it is zero or infinite at z = 0."""
        return _ANGULAR in self.powers


_DISTANCES = {
    "DV": Quantity("Mpc", {_ANGULAR: 2 / 3, _HUBBLE: -1 / 3}, lambda z: np.cbrt(_LIGHT * z * (1 + z) ** 2)),
    "DM": Quantity("Mpc", {_ANGULAR: 1}, lambda z: 1 + z),
    "DH": Quantity("Mpc", {_HUBBLE: -1}, lambda z: _LIGHT),
    "DA": Quantity("Mpc", {_ANGULAR: 1}),
}
BAO_RATIOS = {
    f"{name}/rd": Quantity("", {**distance.powers, "rdrag": -1}, distance.factor)
    for name, distance in _DISTANCES.items()
}
QUANTITIES = {
    **_DISTANCES,
    "DL": Quantity("Mpc", {_ANGULAR: 1}, lambda z: (1 + z) ** 2),
    "mu": Quantity("mag", {_ANGULAR: 1}, lambda z: 1e5 * (1 + z) ** 2),  # 5 log10 of this
    "H": Quantity("km/s/Mpc", {_HUBBLE: 1}),
    **BAO_RATIOS,
    "H*rd": Quantity("km/s", {_HUBBLE: 1, "rdrag": 1}),
    "F_AP": Quantity("", {_ANGULAR: 1, _HUBBLE: 1}, lambda z: (1 + z) / _LIGHT),
    "fsigma8": Quantity("", {_GROWTH: 1}),
    "sigma8": Quantity("", {_SIGMA8: 1}),
    "S8": Quantity("", {_SIGMA8: 1, "omegam": 0.5}, lambda z: 0.3**-0.5, today=True),
    "H0": Quantity("km/s/Mpc", {"H0": 1}, today=True),
    "omegam": Quantity("", {"omegam": 1}, today=True),
    "ombh2": Quantity("", {"ombh2": 1}, today=True),
    "rdrag": Quantity("Mpc", {"rdrag": 1}, today=True),
}
_SPELLINGS = {
    r"\(z\)|[\s_{}$\\^*×·]": "",
    "^bao": "",
    "σ": "sigma",
    "μ|distancemodulus": "mu",
    "ω": "omega",
    "over": "/",
    "r(s|drag)$": "rd",
    "^hz": "h",
    "^fs(ig)?8": "fsigma8",
    "^om$": "omegam",
    "^omegabh2": "ombh2",
}


def _plain(text: str) -> str:
    """One spelling for all the ways in which a quantity is written."""
    # The small letter is the physical density: ω_m = Ω_m h².
    text = re.sub(r"ω(.+?)(\s*h\W?2)?$", r"Ω\1h2", unicodedata.normalize("NFKC", text)).lower()
    for pattern, replacement in _SPELLINGS.items():
        text = re.sub(pattern, replacement, text)
    return text


_BY_PLAIN_NAME = {_plain(name): name for name in QUANTITIES}


@lru_cache(maxsize=4096)
def recognise(text: str) -> str | None:
    """The key of `QUANTITIES` that a text names, or None: D_V/r_d and DV_over_rs are both DV/rd."""
    return _BY_PLAIN_NAME.get(_plain(text))


class Observables:
    """Some quantities, each at its redshift and times its `scale`."""

    def __init__(self, z: Array, names: Sequence[str], scale: Array | float = 1.0) -> None:
        self.z, self.names = z, tuple(names)
        self._scale, kinds = scale * np.ones(z.size), np.array(names)
        self._rescaling = self._scale.copy()
        powers: dict[str, Array] = {}
        for name in dict.fromkeys(names):
            rows, quantity = kinds == name, QUANTITIES[name]
            self._scale[rows] *= quantity.factor(z[rows])
            for ingredient, power in quantity.powers.items():
                powers.setdefault(ingredient, np.zeros(z.size))[rows] = power
        self._moduli = np.flatnonzero(kinds == "mu")
        self._params = [(name, _shared(power)) for name, power in powers.items() if name not in _PRODUCTS]
        # A theory is asked for each product only at the redshifts that need it.
        self._requests = {name: z[power != 0] for name, power in powers.items() if name in _PRODUCTS}
        self._products = []
        for name, at in self._requests.items():
            # The other rows take any one of its values, to the power 0.
            index = None if at.size == z.size else np.cumsum(powers[name] != 0) - 1
            self._products.append((f"get_{name}", at, index, _shared(powers[name])))

    def labels(self) -> PointLabels:
        """Each row's quantity and redshift. One that was given times r_fid is shown without it."""
        today = [QUANTITIES[name].today for name in self.names]
        units = {name: QUANTITIES[name].unit for name in self.names}
        return PointLabels(
            self.names, np.where(today, np.nan, self.z), units=units, scale=1 / self._rescaling
        )

    def requirements(self) -> dict[str, Any]:
        """What `predict` needs of a theory, as cobaya's `get_requirements` gives it."""
        return {name: {"z": z} for name, z in self._requests.items()} | dict.fromkeys(dict(self._params))

    def predict(self, products: Any, params: Mapping[str, Scalars]) -> Array:
        """The quantities along the last axis, at one point or at a batch. `products` has cobaya's getters."""
        values = self._scale
        for getter, z, index, power in self._products:
            product = getattr(products, getter)(z)
            if (
                getter == _GET_ANGULAR
            ):  # negative past the antipode of a closed universe, where its size counts
                product = np.abs(product)
            values = values * (product if index is None else product.take(index, -1)) ** power
        for name, power in self._params:
            values = values * column(params[name]) ** power
        if self._moduli.size:
            values[..., self._moduli] = 5 * np.log10(values[..., self._moduli])
        return values

    @cached_property
    def typical(self) -> Array:
        """The quantities in Planck's cosmology, to a few per cent."""
        return self.predict(_Typical(), _Typical.params)


def _shared(powers: Array) -> Array | float:
    """The rows' powers, as one number if all are the same, which is quicker."""
    return powers if np.ptp(powers) else powers.item(0)


class _Typical:
    """A rough ΛCDM in place of a theory, for telling whether a value is in the right unit."""

    params = {**COSMOLOGY, "omegam": 0.315, "rdrag": 147.1}
    _background = Background(COSMOLOGY["H0"] / 100, COSMOLOGY["ombh2"], COSMOLOGY["omch2"])

    def get_angular_diameter_distance(self, z: Array) -> Array:
        return np.asarray(self._background.comoving(Redshifts(z)) / (1 + z))

    def get_Hubble(self, z: Array) -> Array:
        return 100 * self._background.hubble(Redshifts(z))

    def _matter(self, z: Array) -> Array:
        """Ω_m(z) in flat ΛCDM."""
        return np.asarray(1 / (1 + (1 / self.params["omegam"] - 1) / (1 + z) ** 3))

    def get_sigma8_z(self, z: Array) -> Array:
        return np.asarray(0.811 * (self._matter(z) / self.params["omegam"]) ** 0.21 / (1 + z))

    def get_fsigma8(self, z: Array) -> Array:
        return np.asarray(self._matter(z) ** 0.55 * self.get_sigma8_z(z))
