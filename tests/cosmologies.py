"""cobaya models for tests, and the command line as users call it."""

import os
import subprocess
import sys
from pathlib import Path

from cobaya import get_model

FAST = "cosmogain.theory.Fast"
PLANCK = {"H0": 67.27, "ombh2": 0.02225, "omch2": 0.1198, "As": 2.207e-9, "ns": 0.9645}
BACKGROUND = ("H0", "ombh2", "omch2")
TAKAHASHI = {"extra_args": {"halofit_version": "takahashi"}}


def model_of(likelihood, varied=BACKGROUND, theory=FAST, options=None, **params):
    """`likelihood` is the name of one of our probes, {name: options}, or None."""
    if likelihood is None:
        block = {"one": None}
    else:
        named = {likelihood: None} if isinstance(likelihood, str) else likelihood
        block = {f"cosmogain.probes.{name}": settings for name, settings in named.items()}
    free = {name: {"prior": {"min": -1e3, "max": 1e3}} for name in varied}
    return get_model({"theory": {theory: options}, "likelihood": block, "params": free | params, "debug": 40})


def log_like(model, point=PLANCK, **changes):
    values = {**point, **changes}
    return model.loglike([values[name] for name in model.parameterization.sampled_params()])[0]


def command(program, *arguments, ranks=1):
    """The words that run an installed program of this environment."""
    folder = Path(sys.executable).parent
    launcher = [str(folder / "mpiexec"), "-n", str(ranks)] if ranks > 1 else []
    return [*launcher, str(folder / program), *map(str, arguments)]


def run(program, *arguments, cwd, ranks=1, **environment):
    variables = {name: value for name, value in (os.environ | environment).items() if value is not None}
    words = command(program, *arguments, ranks=ranks)
    return subprocess.run(words, cwd=cwd, env=variables, capture_output=True, text=True, timeout=900)
