"""How many bits a data set adds, whether data prefer a model, and whether data sets agree.

The commands as functions. Each is imported when it is first used, so that importing this loads neither numpy
nor cobaya.
"""

from importlib import import_module
from typing import TYPE_CHECKING

_MODULES = {
    "Chain": "chains.chain",
    "InputError": "common.errors",
    "bayes_factor": "api.bayes",
    "concordance": "api.concordance",
    "evidence": "api.evidence",
    "gain": "api.gain",
    "load": "api.loading",
    "load_study": "study.finished",
    "run_forecast": "study.forecast.run",
    "run_study": "study.run",
}
_PACKAGES = ("chains", "probes", "samplers", "stats", "study", "theory")

__all__ = [
    "Chain",
    "InputError",
    "bayes_factor",
    "concordance",
    "evidence",
    "gain",
    "load",
    "load_study",
    "run_forecast",
    "run_study",
]

if TYPE_CHECKING:
    from cosmogain.api.bayes import bayes_factor
    from cosmogain.api.concordance import concordance
    from cosmogain.api.evidence import evidence
    from cosmogain.api.gain import gain
    from cosmogain.api.loading import load
    from cosmogain.chains.chain import Chain
    from cosmogain.common.errors import InputError
    from cosmogain.study.finished import load_study
    from cosmogain.study.forecast.run import run_forecast
    from cosmogain.study.run import run_study

    __version__: str
else:
    # Hidden from type checkers, which would otherwise accept any misspelt name.
    def __getattr__(name: str) -> object:
        if name in _MODULES:
            return getattr(import_module(f"cosmogain.{_MODULES[name]}"), name)
        if name in _PACKAGES:
            return import_module(f"cosmogain.{name}")
        if name == "__version__":
            return import_module("importlib.metadata").version("cosmogain")
        raise AttributeError(f"module 'cosmogain' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, *_PACKAGES, "__version__"]
