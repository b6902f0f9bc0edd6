"""Each supernova as a data point: its standardised magnitude, and what the likelihood leaves free."""

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.points import DataPoints, PointLabels
from cosmogain.probes.supernovae.hubble_diagram import HubbleDiagram

_EDGES = (0.03, 0.1, 0.3, 0.5, 0.7, 1.0)
MAGNITUDE = "magnitude"


def hubble_points(diagram: HubbleDiagram, alpha: float = 0.0, beta: float = 0.0) -> DataPoints:
    """The magnitudes at this α and β. For light curves, `free` ends with their slopes in those two."""
    sample = diagram.supernovae
    z, magnitudes, free = sample.z_cmb, sample.magnitudes(alpha, beta), sample.offsets
    matrix = sample.covariance(alpha, beta)
    inverse = sample.inverse if sample.is_standardised else np.linalg.inv(matrix)
    covariance, precision = (inverse, matrix) if sample.inverted else (matrix, inverse)
    if not sample.is_standardised:
        # The covariance depends on α and β too. The slope of χ² is 2 rᵀC⁻¹ (∂m − ∂C C⁻¹ r / 2), with the
        # residuals r from a smooth Hubble diagram.
        design = np.column_stack([free, np.vander(np.log1p(z), 4)[:, :-1]])
        weighted, offsets = precision @ design, magnitudes - diagram.rough_modulus
        pulled = precision @ (offsets - design @ np.linalg.lstsq(design.T @ weighted, offsets @ weighted)[0])

        def slope(a: int, b: int) -> Array:
            change = sample.covariance(alpha + a, beta + b) - sample.covariance(alpha - a, beta - b)
            return np.asarray(sample.magnitudes(alpha + a, beta + b) - magnitudes - change @ pulled / 4)

        free = np.column_stack([free, slope(1, 0), slope(0, 1)])
    # A calibrator's distance does not come from its redshift, so it has no place on that axis.
    known = np.zeros(z.size, dtype=bool) if sample.known_moduli is None else np.isfinite(sample.known_moduli)
    kinds, units = np.where(known, "calibrator", MAGNITUDE), {MAGNITUDE: "mag", "calibrator": "mag"}
    labels = PointLabels(kinds, np.where(known, np.nan, z), units=units, edges=_EDGES).of(
        np.ones(z.size, dtype=bool)
    )
    return DataPoints(
        labels, np.arange(1, z.size + 1), magnitudes, np.sqrt(np.diag(covariance)), precision, free
    )
