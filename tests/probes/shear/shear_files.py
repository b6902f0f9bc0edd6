"""A made-up shear survey, and the files that people would save it as."""

from dataclasses import dataclass

import fitsio
import numpy as np
from probes.structure import random_covariance

PER_ARCMINUTE = {"arcmin": 1, "deg": 1 / 60, "arcsec": 60, "rad": np.pi / 10800}


@dataclass
class Survey:
    z: np.ndarray
    counts: np.ndarray
    rows: np.ndarray
    """ξ+ first. BIN1 and BIN2 count from 1."""
    covariance: np.ndarray


def survey(bins=3, angles=6):
    rng = np.random.default_rng(3)
    z = np.arange(0.01, 2.6, 0.02)
    counts = np.array([z * np.exp(-(((z - mean) / 0.22) ** 2)) for mean in np.linspace(0.3, 1.1, bins)])
    edges = np.geomspace(2, 200, angles + 1)
    fields = [("minus", "?"), ("BIN1", "i8"), ("BIN2", "i8")]
    fields += [(name, "f8") for name in ("ANG", "ANGLEMIN", "ANGLEMAX", "VALUE")]
    rows = np.array(
        [
            (minus, i + 1, j + 1, np.sqrt(edges[t] * edges[t + 1]), edges[t], edges[t + 1], 0)
            for minus in (False, True)
            for i, j in zip(*np.triu_indices(bins), strict=True)
            for t in range(angles)
        ],
        dtype=fields,
    )
    errors = 1e-5 / rows["ANG"] + 2e-7
    rows["VALUE"] = errors * rng.normal(3, 1, len(rows))
    return Survey(z, counts, rows, random_covariance(errors, rng))


def two_point(path, data, *, unit="arcmin", edges=True, names=("xip", "xim"), headers=None, skip=()):
    """A clustering statistic lies between ξ− and ξ+ in the covariance."""
    columns = ["BIN1", "BIN2", "VALUE", "ANG", *["ANGLEMIN", "ANGLEMAX"] * edges]
    plus, minus = np.flatnonzero(~data.rows["minus"]), np.flatnonzero(data.rows["minus"])
    with fitsio.FITS(str(path), "rw", clobber=True) as file:
        for name, quantity, rows in [
            (names[0], "G+R", plus),
            ("w", "GPR", plus[:4]),
            (names[1], "G-R", minus),
        ]:
            table = {
                c: data.rows[c][rows] * (PER_ARCMINUTE.get(unit, 1) if "ANG" in c else 1) for c in columns
            }
            header = {
                "QUANT1": quantity,
                "QUANT2": quantity,
                "KERNEL_1": "nz_source",
                "KERNEL_2": "nz_source",
            }
            header |= (headers or {}).get(name, {})
            if name not in skip:
                file.write(table, extname=name, header=header, units=[unit * ("ANG" in c) for c in columns])
        if "nz_source" not in skip:
            bins = {f"BIN{number}": counts for number, counts in enumerate(data.counts, 1)}
            file.write({"Z_MID": data.z, **bins}, extname="nz_source")
        covariance = np.eye(len(data.rows) + 4)
        place = np.r_[: len(minus), len(minus) + 4 : len(covariance)]
        covariance[np.ix_(place, place)] = data.covariance[np.ix_([*minus, *plus], [*minus, *plus])]
        header = {"NAME_0": names[1], "STRT_0": 0, "NAME_1": "w", "STRT_1": len(minus)}
        header |= {"NAME_2": names[0], "STRT_2": len(minus) + 4, **(headers or {}).get("COVMAT", {})}
        if "COVMAT" not in skip:
            file.write(covariance, extname="COVMAT", header=header)
    return str(path)


def sacc_file(path, data, *, edges="window", covariance=True):
    import sacc

    file = sacc.Sacc()
    names = [f"source_{9 + number}" for number in range(len(data.counts))]
    for name, counts in reversed(list(zip(names, data.counts, strict=True))):
        file.add_tracer("NZ", name, data.z, counts)
    file.add_data_point("galaxy_density_xi", (names[0], names[0]), 1.0, theta=3.0)
    for minus, first, second, theta, low, high, value in data.rows.tolist():
        tags = {"window": sacc.TopHatWindow(low, high)}
        if edges == "tags":
            tags = {"theta_min": low, "theta_max": high}
        kind = "galaxy_shear_xi_minus" if minus else "galaxy_shear_xi_plus"
        file.add_data_point(kind, (names[first - 1], names[second - 1]), value, theta=theta, **tags)
    if covariance:
        whole = np.eye(len(data.rows) + 1)
        whole[1:, 1:] = data.covariance
        file.add_covariance(whole)
    (file.save_hdf5 if path.suffix == ".hdf5" else file.save_fits)(str(path))
    return str(path)
