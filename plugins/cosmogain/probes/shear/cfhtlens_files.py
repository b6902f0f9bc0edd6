"""The text files of CFHTLenS."""

from pathlib import Path

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.probes.shear.limber import SourceBin
from cosmogain.probes.shear.measurements import ShearData

# Heymans et al. 2013 estimated their covariance from simulations, which biases its inverse by this factor.
_HARTLAP_FACTOR = 0.873


def read_cfhtlens_2d(folder: Path) -> ShearData:
    """The one redshift bin of Kilbinger et al. 2013."""
    theta, plus, _, minus, _ = np.loadtxt(folder / "xi_pm.dat", unpack=True)
    # The first column holds lower edges, and the last row only closes the histogram.
    edges, counts = np.loadtxt(folder / "nz_sumpdf.hist", unpack=True)
    values, covariance = np.concatenate([plus, minus]), np.loadtxt(folder / "Cov_DMV.dat")
    return _pair_by_pair(folder, [SourceBin(edges, counts[:-1])], theta, values, covariance)


def read_cfhtlens_tomographic(folder: Path) -> ShearData:
    """The six bins of blue galaxies of Heymans et al. 2013."""
    # The rows are ξ+ at each θ, then ξ−; the columns are θ, then the pairs.
    rows = np.loadtxt(folder / "cfhtlens_xipm_6bin_blu.dat")
    covariance = np.loadtxt(folder / "covariance_matrix_blu.dat") / _HARTLAP_FACTOR
    sources = []
    for number in range(1, 7):
        # These hold bin centres, between a first and a last row that hold the ends.
        z, counts = np.loadtxt(folder / "nofz_blu" / f"nofz_{number}blu.hist", unpack=True)
        sources.append(SourceBin(np.linspace(z[0], z[-1], z.size - 1), counts[1:-1]))
    return _pair_by_pair(folder, sources, rows[: len(rows) // 2, 0], rows[:, 1:].T.ravel(), covariance)


def _pair_by_pair(
    folder: Path, sources: list[SourceBin], theta: Array, values: Array, covariance: Array
) -> ShearData:
    """The pairs run (1,1), (1,2), ..., (N,N); each has ξ+ at every θ, then ξ−."""
    pairs = np.column_stack(np.triu_indices(len(sources)))
    is_minus = np.tile(np.repeat([False, True], theta.size), len(pairs))
    bins, angles = pairs.repeat(2 * theta.size, axis=0), np.tile(theta, 2 * len(pairs))
    return ShearData(folder, tuple(sources), bins, is_minus, angles, values, covariance)
