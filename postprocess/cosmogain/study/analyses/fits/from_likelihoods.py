"""A built-in posterior among the data of a fit, where its likelihoods must stand in for it.

A posterior is normalised in each model, so it does not say how well its data fit there, as ln B and Δχ² must.
"""

from collections.abc import Sequence
from dataclasses import replace

from cosmogain.data import load_figures
from cosmogain.posteriors.late_model import LateModel
from cosmogain.posteriors.stored import is_computable
from cosmogain.study.analyses.base import Planner
from cosmogain.study.schema import DEFAULT_BOX, BoxPrior, likelihood_block

_FAST = "cosmogain.theory.Fast"
_OF_THE_CMB = {"ombh2", "omch2", "ns", "tau"}


def with_likelihoods(planner: Planner, data: Sequence[str]) -> tuple[Planner, tuple[str, ...]]:
    """A planner for which the built-in posterior among `data` is a probe, with a note that says so.

    Nothing changes unless that posterior names its likelihoods and differs between the models, nor without
    `Fast`: another theory would take hours over the spectra.
    """
    study, name = planner.study, planner.study.stored_in(data)
    if name is None or len(study.models) < 2:
        return planner, ()
    entry, physics = study.priors[name], [*map(planner.targets.physics, study.models)]
    if entry.parameters or not (isinstance(entry.source, str) and is_computable(entry.source)):
        return planner, ()
    codes = ([code.get("class", key) for key, code in theory.items()] for _, theory in physics)
    if not (all(_FAST in each for each in codes) and any(LateModel.of(*each) for each in physics)):
        return planner, ()
    figures = load_figures("posteriors")[entry.source]["computed"]
    probe = likelihood_block(name, [{"class": each} for each in figures["likelihoods"]])
    is_whole = study.box is not None and study.box.params.keys() >= _OF_THE_CMB
    changes = {
        "priors": {key: each for key, each in study.priors.items() if key != name},
        "known_probes": {name: probe, **study.known_probes},
        "box": study.box if is_whole else BoxPrior(**load_figures("boxes")[DEFAULT_BOX]),
    }
    study = study.model_copy(update=changes)
    note = (
        f"To compare the models, {name} stands for its likelihoods in each of them: {figures['description']}."
    )
    return replace(planner, study=study, targets=planner.targets.of_part(study)), (note,)
