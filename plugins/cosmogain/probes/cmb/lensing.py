"""Today's measurements of CMB lensing."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from cosmogain.chains.checks.surveys import LENSING
from cosmogain.common.errors import InputError, unknown
from cosmogain.common.plugin import stop
from cosmogain.data.citations import entries
from cosmogain.probes.cmb.band_powers import BandPowers
from cosmogain.probes.cmb.base import LENSING_ACCURACY, CMBProbe, has_primary_cmb
from cosmogain.probes.cmb.lensing_bands import (
    ACT_LMAX,
    PLANCK_LMAX,
    PLANCK_STEMS,
    SPT_LMAX,
    act_lensing,
    planck_lensing,
)

VARIANTS = ("auto", "full", "lensonly")


class Release(NamedTuple):
    lmax: int
    cites: tuple[str, ...]
    download: str
    corrections: tuple[str, ...] = ()
    """The further data sets that it needs beside the primary CMB."""


_ACT, _PR4 = ("ACT:2023dou", "ACT:2023kun"), ("Carron:2022eyg",)
_JOINT = "act_planck_spt_lensing"
_BOTH_CORRECTIONS = ("act_dr6_lensing", "act_dr6_lensing_fiducial", "planck_pr4_lensing")
RELEASES = {
    "planck_pr4": Release(PLANCK_LMAX, _PR4, "planck_pr4_lensing"),
    "planck2018": Release(PLANCK_LMAX, ("Planck:2018lbu",), "planck2018_lensing"),
    "act_dr6": Release(ACT_LMAX, _ACT, _JOINT, ("act_dr6_lensing",)),
    "act_planck": Release(ACT_LMAX, _ACT + _PR4, _JOINT, _BOTH_CORRECTIONS),
    "act_planck_spt": Release(
        SPT_LMAX, (*_ACT, *_PR4, "SPT-3G:2024atg", "ACT:2025qjh"), _JOINT, _BOTH_CORRECTIONS
    ),
}


class CMBLensing(CMBProbe):
    r"""CMB lensing from Planck \cite{Carron:2022eyg,Planck:2018lbu}, ACT DR6 \cite{ACT:2023dou,ACT:2023kun},
    or those and SPT-3G together \cite{SPT-3G:2024atg, ACT:2025qjh}.

    Beside a likelihood of the primary CMB the band powers are corrected for the model's CMB spectra
    (`variant: full`). Otherwise those spectra are marginalised, which widens the errors (`lensonly`).
    """

    type = "Lensing"
    speed: float = 15_000
    dataset: str = "planck_pr4"
    variant: str = "auto"
    _data_sets = ("planck2018_lensing", _JOINT, *_BOTH_CORRECTIONS)

    @classmethod
    def _downloads(cls, options: Mapping[str, Any]) -> tuple[str, ...]:
        release = RELEASES.get(str(options.get("dataset", cls.dataset)).lower())
        if release is None:
            return ()
        return (release.download, *(() if options.get("variant") == "lensonly" else release.corrections))

    @property
    def surveys(self) -> frozenset[str]:
        return frozenset({LENSING})

    def initialize(self) -> None:
        """Which files to read is known only once the other likelihoods are."""
        self._dataset = self.dataset.lower()
        if self._dataset not in RELEASES:
            raise unknown("data set", self.dataset, RELEASES)
        if self.variant not in VARIANTS:
            raise unknown("variant", self.variant, VARIANTS)
        self._cite_only(entries(RELEASES[self._dataset].cites))
        self._variant = "auto"

    def initialize_with_provider(self, provider: Any) -> None:
        if self._variant == "auto":  # cobaya calls this again whenever requirements are added
            suitable = "full" if has_primary_cmb(provider.model) else "lensonly"
            self._variant = suitable if self.variant == "auto" else self.variant
            try:
                super().initialize()
            except InputError as error:
                raise stop(self.get_name(), error) from None
        super().initialize_with_provider(provider)

    def read(self) -> BandPowers:
        folder = self.data_root(*self._downloads({"dataset": self._dataset, "variant": self._variant}))
        full = self._variant == "full"
        self.mpi_info(
            "%s, with the CMB spectra %s.", self._dataset, "of the model" if full else "marginalised"
        )
        if self._dataset in PLANCK_STEMS:
            return planck_lensing(folder / PLANCK_STEMS[self._dataset], primary_cmb=full)
        if full and self._dataset != "act_dr6":
            self.approximation = (
                f"Approximation: in {self._dataset} lensing, Planck's bands are corrected for the CMB "
                "spectra with PR4's own windows, not with ACT's version of them."
            )
        return act_lensing(folder, self._dataset, primary_cmb=full)

    def _mock_options(self) -> dict[str, Any]:
        return super()._mock_options() | {"variant": self._variant}

    def get_can_support_params(self) -> list[str]:
        """ACT's likelihoods apply no calibration to the spectra in their corrections."""
        return ["A_planck"] if self._dataset in PLANCK_STEMS else []

    def get_requirements(self) -> dict[str, Any]:
        """Once another likelihood asks for TT, a theory gives all the CMB spectra as far as the potential."""
        cmb = ("tt", "te", "ee") if self._dataset in PLANCK_STEMS else ("tt", "te", "ee", "bb")
        names = (*cmb, "pp") if self.variant == "full" else ("pp",)
        return {"Cl": dict.fromkeys(names, RELEASES[self._dataset].lmax)}

    def lens_potential_accuracy(self) -> int:
        return 0 if self._dataset in PLANCK_STEMS else LENSING_ACCURACY
