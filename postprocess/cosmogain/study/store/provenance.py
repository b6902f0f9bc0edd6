"""What a study's results rest on: code, seed, data and papers."""

import re
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from pathlib import Path

from cosmogain.common.files import checksum
from cosmogain.data.citations import bibtex
from cosmogain.posteriors.stored import StoredPosterior
from cosmogain.report.document import DataFile, Provenance
from cosmogain.study.evaluator import TargetEvaluator
from cosmogain.study.plan.targets import Target
from cosmogain.study.schema import Study

_METHODS = r"\cite{Grandis:2015qaa,Seehars:2014ora,Torrado:2020dgo}"
_METHODS_FOR_PAIRS = r"\cite{Raveri:2015maa,Handley:2019wlz}"


def provenance(study: Study, evaluators: Mapping[Target, TargetEvaluator]) -> Provenance:
    """The record of a study with these targets."""
    stored = list(dict.fromkeys(target.stored for target in evaluators if target.stored))
    sources: list[StoredPosterior | TargetEvaluator] = [*stored, *evaluators.values()]
    has_box = any(target.stored is None for target in evaluators)
    cited = [bibtex(_METHODS + _METHODS_FOR_PAIRS * has_box), *(source.bibtex for source in sources)]
    approximations = [source.approximation for source in stored]
    approximations += (text for evaluator in evaluators.values() for text in evaluator.approximations)
    return Provenance(
        name=study.name,
        description=str(study.as_written.get("description") or "").strip(),
        versions={name: version(name) for name in ("cosmogain", "cobaya", "camb", "numpy", "scipy")},
        seed=study.seed,
        study=study.as_written,
        approximations=list(dict.fromkeys(approximations)),
        data=_checksums(path for source in sources for path in source.files),
        citations=_entries(cited),
    )


def _checksums(paths: Iterable[Path]) -> list[DataFile]:
    """Each file's checksum. It is named with its folder alone, so that results are the same anywhere."""
    distinct = dict.fromkeys(path.resolve() for path in paths)
    return [DataFile(f"{path.parent.name}/{path.name}", checksum(path)) for path in distinct]


def _entries(texts: Iterable[str]) -> list[str]:
    """Each BibTeX entry once."""
    entries = (entry.strip() for text in texts for entry in re.findall(r"^@.*?(?=^@|\Z)", text, re.M | re.S))
    return list({entry.partition(",")[0]: entry for entry in entries}.values())
