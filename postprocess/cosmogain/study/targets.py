"""The distributions that a study samples, each as the input of a cobaya model."""

import json
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from cosmogain.chains.names import EXTENSIONS
from cosmogain.chains.stored import MODELS, StoredPosterior, stored_posterior
from cosmogain.common.errors import InputError
from cosmogain.study.spec import Block, Model, Study, is_constant

# People sample the first of each; theories take the second.
_CONVERSIONS = {
    "logA": ("As", "lambda logA: 1e-10 * np.exp(logA)"),
    "theta_MC_100": ("cosmomc_theta", "lambda theta_MC_100: 0.01 * theta_MC_100"),
}
# The stored density is their prior. cobaya only needs to know that they vary.
_UNBOUNDED = {"prior": {"min": -1e30, "max": 1e30}}


@dataclass(frozen=True, eq=False)
class Target:
    """A prior times some probes, or with none the prior itself. `prior` is None for the box."""

    model: str
    prior: str | None
    probes: tuple[str, ...]
    stored: StoredPosterior | None
    info: Block
    notes: tuple[str, ...] = ()

    @cached_property
    def model_key(self) -> str:
        return json.dumps(self.info, default=repr)

    def __str__(self) -> str:
        return f"{' + '.join([self.prior or 'the box', *self.probes])} in {self.model}"


class Targets:
    """Makes each distinct target of a study once."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._stored: dict[tuple[str, str], StoredPosterior] = {}
        self._made: dict[tuple[object, ...], Target] = {}

    def of_part(self, part: Study) -> "Targets":
        """The same targets, under the names of one part."""
        view = copy(self)
        view._study = part
        return view

    def update(self, model: Model, prior: str, probes: Sequence[str] = ()) -> Target:
        stored = self._stored_posterior(model, prior)
        for name in EXTENSIONS:
            if name in stored.names and name not in model.frees:
                raise InputError(f"The prior {prior} varies {name}, which the model {model.name} does not.")
            if name in model.frees and name not in (*stored.names, *model.params):
                raise InputError(
                    f"The prior {prior} does not constrain {name}, which the model {model.name} frees. Use a "
                    f"chain of that model, or give the model a range: {name}: {{prior: {{min: …, max: …}}}}."
                )
        notes = [stored.approximation]
        for name, param in model.params.items():
            if name in stored.names:
                raise InputError(
                    f"The model {model.name} sets {name}, which the prior {prior} varies. "
                    "To constrain it further, add a probe."
                )
            if name in stored.fixed and param != stored.fixed[name]:
                notes.append(
                    f"{prior} assumed {name} = {stored.fixed[name]:g}, and is taken not to depend on it."
                )
        params = {**stored.fixed, **model.params, **dict.fromkeys(stored.names, _UNBOUNDED)}
        return self._target(model, prior, probes, stored, {"params": params}, notes=notes)

    def in_box(self, model: Model, probes: Sequence[str] = (), *, beside: str | None = None) -> Target:
        """With `beside`, the box holds fixed what that prior's analysis held fixed."""
        box = self._study.box
        assert box is not None
        params = dict(box.params)
        for name, standard in EXTENSIONS.items():
            if name in params and name not in model.frees and not is_constant(params[name]):
                del params[name]
                # The box's cuts may speak of it.
                params |= {name: standard} if box.prior else {}
        params |= model.params
        for name in model.frees:
            if name not in params or is_constant(params[name]):
                raise InputError(f"`box` has no range for {name}, which the model {model.name} frees.")
        if beside is not None:
            fixed = self._stored_posterior(model, beside).fixed
            params |= {name: fixed[name] for name in fixed if name in params and is_constant(params[name])}
        return self._target(model, None, probes, None, {"params": params, "prior": box.prior})

    def _source(self, model: Model, prior: str) -> str:
        source = self._study.priors[prior]
        if isinstance(source, str):
            return source
        if model.name not in source:
            raise InputError(f"The prior {prior} names no chain for the model {model.name}.")
        return source[model.name]

    def _stored_posterior(self, model: Model, prior: str) -> StoredPosterior:
        source = self._source(model, prior)
        # A built-in prior supplies those parameters to which the model gives no range of its own.
        supplied = tuple(name for name in model.frees if name not in model.params)
        key = source, next((name for name in MODELS if MODELS[name] == supplied), model.name.lower())
        if key not in self._stored:
            self._stored[key] = stored_posterior(source, model=key[1])
        return self._stored[key]

    def _target(
        self,
        model: Model,
        prior: str | None,
        probes: Sequence[str],
        stored: StoredPosterior | None,
        blocks: dict[str, Any],
        notes: Sequence[str] = (),
    ) -> Target:
        params = blocks["params"]
        default_theory: Block = {"cosmogain.theory.Fast": {}} if "omch2" in params else {}
        if default_theory:
            params.setdefault("omegam", {"derived": True})
        theory = {}
        for name, options in (self._study.theory or default_theory).items():
            # camb's default fluid fails wherever w crosses −1, which would cut the prior.
            crossing = {"dark_energy_model": "ppf"} if name == "camb" and params.get("wa") else {}
            arguments = {**crossing, **(options.get("extra_args") or {})}
            theory[name] = {**options, "extra_args": arguments} if arguments else options
        for sampled, (taken, formula) in _CONVERSIONS.items() if theory else ():
            param = params.get(sampled)
            if param is not None and taken not in params and not _is_derived(param):
                params[sampled] = {**(param if isinstance(param, dict) else {"value": param}), "drop": True}
                params[taken] = {"value": formula, "derived": False}
        # cobaya's `one` takes the parameters that these probes have no use for.
        chosen = (item for probe in probes for item in self._study.probes[probe].items())
        likelihood: Block = dict(chosen) | {"one": {}}
        target = Target(
            model.name,
            prior,
            tuple(probes),
            stored,
            {**blocks, "theory": theory, "likelihood": likelihood},
            tuple(notes),
        )
        return self._made.setdefault((model.name, prior, stored, target.model_key), target)


def _is_derived(param: Any) -> bool:
    return isinstance(param, dict) and not param.keys() & {"prior", "value"}
