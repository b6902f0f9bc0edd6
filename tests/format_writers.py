"""One posterior, written in every format as its writer lays it out."""

import gzip
import json
from dataclasses import dataclass

import numpy as np
import yaml

WALKERS = 4
BOX = {"H0": (50.0, 90.0), "omegam": (0.1, 0.6), "ns": (0.8, 1.2)}
LOG_PRIOR = -sum(np.log(high - low) for low, high in BOX.values())
# Each parameter's spellings, with the factor that turns its values into the file's.
SPELLINGS = {
    "H0": [("H0", 1), ("h", 0.01), ("H_0", 1)],
    "omegam": [("omegam", 1), ("Omega_m", 1)],
    "ns": [("ns", 1), ("n_s", 1)],
}
COSMOSIS = {"H0": ("h0", 0.01), "omegam": ("omega_m", 1), "ns": ("n_s", 1)}


@dataclass
class Run:
    """Rows of equal weight, walker after walker."""

    values: dict
    log_likelihood: np.ndarray
    spelling: dict

    def columns(self):
        return {name: self.values[ours] * factor for ours, (name, factor) in self.spelling.items()}

    def ranges(self):
        return {name: [end * factor for end in BOX[ours]] for ours, (name, factor) in self.spelling.items()}

    def table(self):
        return {"loglike": self.log_likelihood, **self.columns()}

    def matrix(self, *first):
        return np.column_stack([*np.broadcast_arrays(*first, *self.columns().values())])

    def by_step(self, values):
        return values.reshape(WALKERS, -1, *values.shape[1:]).swapaxes(0, 1)


def csv(folder, run):
    import pandas as pd

    pd.DataFrame(run.table()).to_csv(folder / "run.csv", index=False)
    return folder / "run.csv"


def parquet(folder, run):
    import pandas as pd

    pd.DataFrame(run.table()).to_parquet(folder / "run.parquet")
    return folder / "run.parquet"


def anesthetic_csv(folder, run):
    from anesthetic import MCMCSamples

    names, ones = list(run.columns()), np.ones(len(run.log_likelihood))
    labels = {name: f"${name}$" for name in names}
    samples = MCMCSamples(run.matrix(), columns=names, logL=run.log_likelihood, weights=ones, labels=labels)
    samples.to_csv(folder / "run.csv")
    return folder / "run.csv"


def getdist(folder, run):
    for rank, part in enumerate(np.split(run.matrix(1, -run.log_likelihood), WALKERS), 1):
        np.savetxt(folder / f"run_{rank}.txt", part)
    (folder / "run.paramnames").write_text("\n".join(run.columns()))
    (folder / "run.inputparams").write_text(
        "".join(f"param[{name}] = {low} {low} {high} 1 1\n" for name, (low, high) in run.ranges().items())
    )
    (folder / "run.ranges").write_text("".join(f"{n} {a} {b}\n" for n, (a, b) in run.ranges().items()))
    return folder / "run"


def cobaya(folder, run):
    ln_l, ranges = run.log_likelihood, run.ranges()
    volume = sum(np.log(high - low) for low, high in ranges.values())
    table = np.column_stack([run.matrix(1, volume - ln_l), np.full(len(ln_l), volume), -2 * ln_l])
    header = " ".join(["weight", "minuslogpost", *ranges, "minuslogprior", "chi2"])
    for rank, part in enumerate(np.split(table, WALKERS), 1):
        np.savetxt(folder / f"run.{rank}.txt", part, header=header)
    params = {name: {"prior": {"min": low, "max": high}} for name, (low, high) in ranges.items()}
    (folder / "run.updated.yaml").write_text(yaml.safe_dump({"params": params, "sampler": {"mcmc": {}}}))
    return folder / "run"


def cosmosis_parts(run):
    run = Run(run.values, run.log_likelihood, {name: COSMOSIS[name] for name in run.spelling})
    prior = np.full(len(run.log_likelihood), LOG_PRIOR + np.log(100))
    columns = {f"cosmological_parameters--{name}": values for name, values in run.columns().items()}
    columns |= {"prior": prior, "post": prior + run.log_likelihood}
    values = [f"{name} = {low} {(low + high) / 2} {high}" for name, (low, high) in run.ranges().items()]
    ini = ["START_OF_VALUES_INI", "[cosmological_parameters]", *values, "END_OF_VALUES_INI"]
    settings = {"sampler": "emcee", "n_varied": len(values), "walkers": WALKERS}
    return {name: run.by_step(values).ravel() for name, values in columns.items()}, settings, ini


def cosmosis(folder, run):
    columns, settings, ini = cosmosis_parts(run)
    header = ["\t".join(columns), *(f"{k}={v}" for k, v in settings.items()), *(f"# {line}" for line in ini)]
    table = np.column_stack(list(columns.values()))
    np.savetxt(folder / "run.txt", table, delimiter="\t", header="\n".join(header), comments="#")
    return folder / "run.txt"


def cosmosis_fits(folder, run, more=()):
    import fitsio

    columns, settings, ini = cosmosis_parts(run)
    with fitsio.FITS(str(folder / "run.fits"), "rw") as file:
        file.write(columns)
        for key, value in settings.items():
            file[-1].write_key(key, value)
        for line in (*ini, *more):
            file[-1].write_comment(line)
    return folder / "run.fits"


def fits(folder, run):
    import fitsio

    fitsio.write(str(folder / "run.fits"), run.table())
    return folder / "run.fits"


def log_param(folder, run):
    lines = [
        f"data.parameters['{n}'] = [{a}, {a}, {b}, 1, 1, 'cosmo']\n" for n, (a, b) in run.ranges().items()
    ]
    (folder / "log.param").write_text("".join(lines))


def montepython(folder, run):
    log_param(folder, run)
    for rank, part in enumerate(np.split(run.matrix(1, -run.log_likelihood), WALKERS), 1):
        np.savetxt(folder / f"2020-01-01_500__{rank}.txt", part)
    return folder


def montepython_nested(folder, run):
    log_param(folder, run)
    np.savetxt(folder / "chain_NS__accepted.txt", run.matrix(1e-3, -run.log_likelihood))
    return folder


def multinest(folder, run):
    np.savetxt(folder / "run-.txt", run.matrix(1e-3, -2 * run.log_likelihood))
    (folder / "run-.paramnames").write_text("\n".join(run.columns()))
    (folder / "run-stats.dat").write_text("Nested Sampling Global Log-Evidence : -0.5E+01 +/- 0.1E+00\n")
    return folder / "run-"


def ultranest(folder, run):
    for part in ("chains", "info"):
        (folder / "run1" / part).mkdir(parents=True)
    header = " ".join(["weight", "logl", *run.columns()])
    table = run.matrix(1e-3, run.log_likelihood)
    np.savetxt(folder / "run1/chains/weighted_post.txt", table, header=header, comments="")
    results = {"paramnames": list(run.columns()), "logz": -5, "logzerr": 0.1}
    (folder / "run1/info/results.json").write_text(json.dumps(results))
    return folder


def npy(folder, run):
    np.save(folder / "run.npy", run.by_step(run.matrix(run.log_likelihood)))
    (folder / "run.paramnames").write_text("\n".join(run.table()))
    return folder / "run.npy"


def npy_of_records(folder, run):
    np.save(folder / "run.npy", np.rec.fromarrays(list(run.table().values()), names=list(run.table())))
    return folder / "run.npy"


def npz(folder, run):
    np.savez(folder / "run.npz", **run.table())
    return folder / "run.npz"


def npz_of_a_matrix(folder, run):
    arrays = {"samples": run.matrix(), "names": list(run.columns()), "logl": run.log_likelihood, "seed": 1}
    np.savez_compressed(folder / "run.npz", **arrays)
    return folder / "run.npz"


def emcee(folder, run, group="mcmc"):
    import h5py

    blobs = np.rec.fromarrays([run.log_likelihood], names=["log_like"])
    arrays = {"chain": run.matrix(), "log_prob": run.log_likelihood + LOG_PRIOR, "blobs": blobs}
    with h5py.File(folder / "run.h5", "a") as file:
        for name, values in arrays.items():
            steps = run.by_step(values)
            # Room for steps that were never taken.
            file[f"{group}/{name}"] = np.concatenate([steps, np.zeros_like(steps[:50])])
        file[group].attrs["iteration"] = len(steps)
    (folder / "run.paramnames").write_text("\n".join(run.columns()))
    return folder / "run.h5"


def zeus(folder, run):
    import h5py

    with h5py.File(folder / "run.h5", "w") as file:
        file["samples"], file["loglike"] = run.by_step(run.matrix()), run.by_step(run.log_likelihood)
        file.attrs["names"] = list(run.columns())
    return folder / "run.h5"


def arviz(folder, run, library="pymc"):
    import h5py

    groups = {
        "posterior": run.columns(),
        "log_likelihood": {"y": run.log_likelihood[:, None] * [0.25, 0.75]},
        "sample_stats": {"lp": run.log_likelihood + LOG_PRIOR},
    }
    with h5py.File(folder / "run.nc", "w") as file:
        for title, variables in groups.items():
            group = file.create_group(title, track_order=True)
            group.attrs["inference_library"] = library
            for name, values in variables.items():
                group[name] = values.reshape(WALKERS, -1, *values.shape[1:])
                for axis, dimension in enumerate(("chain", "draw", "y_dim_0")[: values.ndim + 1]):
                    if dimension not in group:
                        group[dimension] = np.arange(group[name].shape[axis])
                        group[dimension].make_scale(dimension)
                    group[name].dims[axis].attach_scale(group[dimension])
    return folder / "run.nc"


def gzipped(write):
    """As after `gzip -r`."""

    def zipped(folder, run):
        source = write(folder, run)
        was_file = source.is_file()
        for path in [path for path in folder.rglob("*") if path.is_file()]:
            path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes(), 1))
            path.unlink()
        return source.with_name(f"{source.name}.gz") if was_file else source

    zipped.__name__ = f"gzipped_{write.__name__}"
    return zipped


TEXT = (csv, anesthetic_csv, getdist, cobaya, cosmosis, montepython, montepython_nested, multinest, ultranest)
BINARY = (parquet, fits, cosmosis_fits, npy, npy_of_records, npz, npz_of_a_matrix, emcee, zeus, arviz)
WRITERS = (*TEXT, *BINARY, *map(gzipped, (*TEXT, cosmosis_fits)))
