"""The distributions that a study samples, each as the input of a cobaya model."""

import json
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from cosmogain.common.errors import InputError
from cosmogain.models.build import Block, dropped, is_constant, is_derived
from cosmogain.parameters import EXTENSIONS, THEORY_INPUTS, canonical, conversion, default_priors
from cosmogain.posteriors import validity
from cosmogain.posteriors.from_likelihoods import in_late_model
from cosmogain.posteriors.late_model import FREE_MASS, LateModel, own_dark_energy
from cosmogain.posteriors.stored import (
    STORED_MODELS,
    StoredPosterior,
    built_in_models,
    is_built_in,
    is_computable,
    stored_posterior,
)
from cosmogain.study.plan.completion import with_theory_inputs
from cosmogain.study.schema import Model, Study

BUILT_IN_MODEL = "use the model {} with no range of your own, for which it is built in"
_FAST: Block = {"cosmogain.theory.Fast": {}}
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
    notes: list[str] = field(default_factory=list)

    @cached_property
    def model_key(self) -> str:
        """The cobaya input as text, which is equal for targets that can share a model."""
        return json.dumps(self.info, default=repr)

    def __str__(self) -> str:
        return f"{' + '.join([self.prior or 'the box', *self.probes])} in {self.model}"


class Targets:
    """Makes each distinct target of a study once."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._stored: dict[tuple[object, ...], StoredPosterior] = {}
        self._needs_theory = False
        self._mocks: Block = {}
        self._made: dict[tuple[object, ...], Target] = {}

    def of_part(self, part: Study) -> "Targets":
        """The same targets, under the names of one part."""
        view = copy(self)
        view._study = part
        return view

    def with_theory(self) -> "Targets":
        """Its targets have a theory, whichever parameters their priors are in."""
        view = copy(self)
        view._needs_theory = True
        return view

    def with_mocks(self, truths: Block) -> "Targets":
        """In its targets, each of these likelihoods has mock data at those parameters."""
        view = copy(self)
        view._mocks = truths
        return view

    def update(self, model: Model, prior: str, probes: Sequence[str] = ()) -> Target:
        """The prior times these probes, with what its analysis fixed unless the model sets it."""
        stored = self._stored_posterior(model, prior)
        computed = stored.late_model.sampled if stored.late_model else ()
        for name in EXTENSIONS:
            if name in stored.names and name not in (*model.frees, *computed):
                raise InputError(f"The prior {prior} varies {name}, which the model {model.name} does not.")
        for name in (name for name in model.params if name not in computed):
            if name in stored.names or (
                canonical(name) in stored.names and not _is_formula(model.params[name])
            ):
                raise InputError(
                    f"The model {model.name} sets {name}, which the prior {prior} varies. "
                    "To constrain it further, add a probe."
                )
        extra = (name for options in self._codes(model).values() for name in options.get("extra_args") or ())
        written = {*map(canonical, (*model.params, *extra))}
        carried = {name: value for name, value in stored.fixed.items() if name not in written}
        defaults = default_priors([n for n in model.frees if n not in (*stored.names, *model.params)])
        params = {**carried, **defaults, **model.params, **dict.fromkeys(stored.names, _UNBOUNDED)}
        for name in model.params.keys() & computed:
            params[name] = {k: v for k, v in model.params[name].items() if k != "ref"} | _UNBOUNDED
        return self._target(model, prior, probes, stored, {"params": params, "prior": _cuts(defaults)})

    def in_box(self, model: Model, probes: Sequence[str] = (), *, beside: str | None = None) -> Target:
        """The box times these probes. It holds fixed what the analysis of the prior `beside` held fixed."""
        box = self._study.box
        assert box is not None
        params = dict(box.params)
        for name, standard in EXTENSIONS.items():
            if name in params and name not in model.frees and not is_constant(params[name]):
                del params[name]
                # The box's cuts may speak of it.
                params |= {name: standard} if box.prior else {}
        params |= model.params
        params |= (defaults := default_priors([n for n in model.frees if is_constant(params.get(n, 0))]))
        cuts = dict(box.prior)
        for own in own_dark_energy(self._codes(model)).items() if "flat_in_theta" in cuts else ():
            from cosmogain.theory.theta_prior import with_user_dark_energy

            cuts["flat_in_theta"] = with_user_dark_energy(cuts["flat_in_theta"], *own, params)
            if "theta_MC_100" in params:
                angle = with_user_dark_energy(params["theta_MC_100"]["derived"], *own, params)
                params["theta_MC_100"] = {"derived": angle}
        if beside is not None:
            fixed = self._stored_posterior(model, beside).fixed
            params |= {name: fixed[name] for name in fixed if name in params and is_constant(params[name])}
        return self._target(
            model, None, probes, None, {"params": params, "prior": {**cuts, **_cuts(defaults)}}
        )

    def combination(self, model: Model, names: Sequence[str], *, beside: str | None = None) -> Target:
        """These probes times the one stored prior among the names, or else times the box (see `in_box`)."""
        prior = self._study.stored_in(names)
        probes = [name for name in names if name != prior]
        return self.update(model, prior, probes) if prior else self.in_box(model, probes, beside=beside)

    def base(self, model: Model, names: Sequence[str]) -> Target:
        """The prior under that combination, with no probes."""
        return self.combination(model, [name for name in names if name in self._study.priors])

    def _source(self, model: Model, prior: str) -> str:
        """The built-in name or chain of a prior in this model."""
        source = self._study.priors[prior].source
        if isinstance(source, str):
            return source
        if model.name not in source:
            raise InputError(f"The prior {prior} names no chain for the model {model.name}.")
        return source[model.name]

    def _stored_posterior(self, model: Model, prior: str) -> StoredPosterior:
        """The prior's density, which is loaded once."""
        source = self._source(model, prior)
        # A built-in prior supplies those parameters to which the model gives no range of its own.
        supplied = tuple(name for name in model.frees if name not in model.params)
        known = built_in_models(source) if is_built_in(source) else ()
        chosen = next((name for name in known if STORED_MODELS[name] == supplied), "lcdm")
        entry = self._study.priors[prior]
        key = source, entry.parameters or None, chosen, tuple(entry.columns.items())
        if key not in self._stored:
            self._stored[key] = stored_posterior(*key)
        if not is_computable(source):
            return self._stored[key]
        late = (*key, json.dumps(physics := self.physics(model), default=repr))
        if late not in self._stored:
            self._stored[late] = in_late_model(self._stored[key], LateModel.of(*physics))
        return self._stored[late]

    def physics(self, model: Model) -> tuple[Block, Block]:
        """The `params` that a model adds to flat ΛCDM, and its `theory` block."""
        return {**default_priors(model.frees), **model.params}, self._theory(model, _FAST)

    def _codes(self, model: Model) -> Block:
        """The study's `theory` block with the model's options. Its Boltzmann code replaces another one."""
        codes = dict(self._study.theory)
        for name, own in model.theory.items():
            kind = own.get("class", name)
            same = next((key for key in codes if kind in (key, codes[key].get("class"))), name)
            if same not in codes and validity.is_known_code(name, own):
                codes = {key: code for key, code in codes.items() if not validity.is_known_code(key, code)}
            codes[same] = {**codes.get(same, {}), **own}
        return codes

    def _theory(self, model: Model, default: Block, *, crossing: bool = False) -> Block:
        """The study's `theory` block, or else `default`, with the settings that this model needs."""
        theory = {}
        for name, options in (self._codes(model) or default).items():
            # camb's default fluid fails wherever w crosses −1, which would cut the prior.
            arguments: dict[str, Any] = {"dark_energy_model": "ppf"} if name == "camb" and crossing else {}
            if "mnu" in model.frees and validity.is_known_code(name, options) and name != "classy":
                arguments |= FREE_MASS
            arguments |= options.get("extra_args") or {}
            theory[name] = {**options, "extra_args": arguments} if arguments else options
        return theory

    def _target(
        self,
        model: Model,
        prior: str | None,
        probes: Sequence[str],
        stored: StoredPosterior | None,
        blocks: dict[str, Any],
    ) -> Target:
        """The target with these `params` and `prior` blocks, completed by its theory and likelihoods."""
        params, codes = blocks["params"], self._codes(model)
        blocks = {**blocks, "prior": {**blocks["prior"], **model.prior}}
        if self._needs_theory or any(validity.is_known_code(*code) for code in codes.items()):
            takes_anything = any(options.get("class", name) == "camb" for name, options in codes.items())
            params = with_theory_inputs(params, drop=takes_anything)
            # cobaya refuses a camb that is asked for nothing.
            if takes_anything and not is_derived(params.get("omegam")):
                params.setdefault("omega_de", {"derived": True})
        if "omch2" in params:
            params.setdefault("omegam", {"derived": True})
        theory = self._theory(model, _FAST if "omch2" in params else {}, crossing=bool(params.get("wa")))
        # A dark energy of the user's own takes the place of the w = −1 that a prior or a box brings.
        for name in ("w", "wa") if own_dark_energy(theory) else ():
            if name not in model.params and is_constant(params.get(name)):
                params[name] = dropped(params[name])
        for sampled, taken in THEORY_INPUTS.items() if theory else ():
            param = params.get(sampled)
            if param is not None and taken not in params and not is_derived(param):
                params[sampled] = dropped(param)
                params[taken] = {"value": conversion(taken, sampled).text, "derived": False}
        # In the file's order, so that one set of probes is one target.
        probes = sorted(probes, key=[*self._study.known_probes].index)
        # cobaya's `one` takes the parameters that these probes have no use for.
        chosen = (item for probe in probes for item in self._study.known_probes[probe].items())
        likelihood: Block = {
            name: {**options, "mock": self._mocks[name]} if name in self._mocks else options
            for name, options in chosen
        } | {"one": {}}
        info = {**blocks, "params": params, "theory": theory, "likelihood": likelihood}
        target = Target(model.name, prior, (*probes,), stored, info, [stored.approximation] if stored else [])
        return self._made.setdefault((model.name, prior, stored, target.model_key), target)


def _cuts(defaults: Block) -> Block:
    """DESI's condition, which belongs to the default range of wa."""
    return {"matter_dominates": "lambda w, wa: 0 if w + wa < 0 else -np.inf"} if "wa" in defaults else {}


def _is_formula(param: Any) -> bool:
    """Whether an entry of a `params` block is a function of others."""
    return isinstance(param.get("value") if isinstance(param, dict) else param, str)
