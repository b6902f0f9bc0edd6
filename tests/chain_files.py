"""Seeded chains, written the way each sampler writes them."""

import numpy as np
import yaml

NAMES = ("ombh2", "omch2", "H0")
MEAN = np.array([0.0224, 0.12, 67.5])
STD = np.array([2e-4, 2e-3, 1.0])


def markov(rows, seed=0, *, dim=3, rho=0.8, start=None):
    """An autoregressive chain whose stationary distribution is the standard normal."""
    from scipy.signal import lfilter

    rng = np.random.default_rng(seed)
    noise = rng.standard_normal((rows, dim)) * np.sqrt(1 - rho**2)
    noise[0] = rng.standard_normal(dim) if start is None else start
    return lfilter([1], [1, -rho], noise, axis=0)


def repeats(rows, seed=0):
    return np.random.default_rng(seed + 1000).geometric(0.4, rows).astype(float)


def write_cobaya(root, standard, *, shift=0.0, width=1.0, likelihoods=("cmb",), priors=None, numbers=None):
    """Files of NAMES, a derived omegam, and χ² by type and by likelihood, from standard normal rows."""
    priors = {"ombh2": [0.005, 0.1], "omch2": [0.001, 0.99], "H0": [20, 100]} | (priors or {})
    log_prior = -sum(np.log(high - low) for low, high in priors.values())
    header = ["weight", "minuslogpost", *NAMES, "omegam", "chi2__CMB", "minuslogprior", "minuslogprior__0"]
    header += ["chi2", *(f"chi2__{name}" for name in likelihoods)]
    for number, z in zip(numbers or range(1, 100), standard, strict=False):
        values = MEAN + STD * (shift + width * z)
        chi2, constant = (z**2).sum(axis=1), np.full(len(z), -log_prior)
        omegam = (values[:, 0] + values[:, 1]) / (values[:, 2] / 100) ** 2
        terms = [chi2 / len(likelihoods)] * len(likelihoods)
        table = [
            repeats(len(z), number),
            chi2 / 2 - log_prior,
            values,
            omegam,
            chi2,
            constant,
            constant,
            chi2,
        ]
        np.savetxt(
            f"{root}.{number}.txt", np.column_stack(table + terms), fmt="%.8g", header=" ".join(header)
        )
    info = {
        "likelihood": {name: {"type": "CMB"} for name in likelihoods},
        "params": {name: {"prior": {"min": low, "max": high}} for name, (low, high) in priors.items()}
        | {"omegam": {"derived": True}, "mnu": {"value": 0.06}},
        "sampler": {"mcmc": {}},
    }
    root.with_name(f"{root.name}.updated.yaml").write_text(yaml.safe_dump(info, sort_keys=False))
    return root


def write_csv(path, columns):
    np.savetxt(
        path, np.column_stack(list(columns.values())), delimiter=",", header=",".join(columns), comments=""
    )
    return path
