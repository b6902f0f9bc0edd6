"""The published shear surveys: `Shear` with its options filled in."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cosmogain.common.arrays import Array
from cosmogain.common.errors import InputError, unknown
from cosmogain.common.points import PointLabels
from cosmogain.common.tables.reading import read_numbers
from cosmogain.probes.gaussian import GaussianData
from cosmogain.probes.shear.hankel import COSEBIs
from cosmogain.probes.shear.likelihoods import Shear
from cosmogain.probes.shear.nuisance import MassAlignments
from cosmogain.probes.shear.two_point import read_cosebis


class DESY3(Shear):
    r"""The NLA analysis of the cosmic shear of DES Year 3 \cite{DES:2021bvc,DES:2021vln}, with its fiducial
    scale cuts and priors on calibration. It agrees with CosmoSIS's; DES's headline result has TATT.
    """

    file: str | None = "des_y3/DES-Y3_xipm_and_KiDS-1000_COSEBIs_2.0_300.0.fits"
    cuts: str | dict[str, Any] | None = "des_y3/des-y3-scale-cuts.ini"
    prefix: str = "DESY3_"
    alignments: str = "nla_z"
    shifts: dict[str, Any] | None = {"mean": [0, 0, 0, 0], "sigma": [0.018, 0.015, 0.011, 0.017]}
    calibration: dict[str, Any] | None = {
        "mean": [-0.0063, -0.0198, -0.0241, -0.0369],
        "sigma": [0.0091, 0.0078, 0.0076, 0.0076],
    }
    _data_sets = ("des_y3",)
    _difference = (
        "DESY3 is the NLA analysis, as in CosmoSIS. DES's headline S8, which is 0.04 lower, has TATT "
        "alignments, shear ratios and a free neutrino mass."
    )


class KiDS1000(Shear):
    r"""The shear correlation functions of KiDS-1000 \cite{KiDS:2020suj}, with its scale cuts and its priors
    on alignments and redshifts, and the feedback of HMcode-2020 \cite{Mead:2020vgs}. Its covariance
    includes the multiplicative bias.
    """

    file: str | None = (
        "kids1000/xipm_KIDS1000_BlindC_with_m_bias_V1.0.0A_ugriZYJHKs_photoz_SG_mask_LF_svn_309c_2Dbins_v2_"
        "goldclasses_Flag_SOM_Fid.fits"
    )
    cuts: str | dict[str, Any] | None = {"xi_plus": 0.5, "xi_minus": 4}
    angular_bins: str = "log"
    prefix: str = "KiDS1000_"
    feedback: bool = True
    # KiDS quotes estimated minus true redshift, which has the other sign.
    shifts: dict[str, Any] | None = {
        "mean": [0.0, -0.002, -0.013, -0.011, 0.006],
        "covariance": "kids1000/SOM_cov_multiplied.asc",
    }
    _alignment_limit = 6.0
    _data_sets = ("kids1000",)
    _difference = "KiDS1000 has HMcode-2020 where KiDS used HMcode 2016, and no additive shear bias."


# From KiDS-Legacy's own CosmoSIS files, which hold the means as L⁻¹ times these.
_LEGACY_ANGLES = 2.0, 300.0
_RED_FRACTIONS = np.array([0.158, 0.198, 0.206, 0.258, 0.207, 0.026])
_ALIGNMENT_MEANS = np.array([5.74, 0.44, 11.6922, 12.4577, 12.7628, 12.9344, 13.0845, 13.2168])
_LEGACY_ALIGNMENTS = ("nla_m", "nla", "nla_z", "none")


class KiDSLegacy(Shear):
    r"""The COSEBIs of KiDS-Legacy \cite{Wright:2025xka}: six modes from 2′ to 300′ in six redshift bins, with
    its mass-dependent alignments, its priors, and the feedback of HMcode-2020 \cite{Mead:2020vgs}.

    Args:
        alignments: "nla_m", or any of `Shear`'s. The other options are `Shear`'s, but for those of angles.
    """

    file: str | None = "kids_legacy/KiDS_Legacy_cosebis.fits"
    prefix: str = "KiDSLegacy_"
    alignments: str = "nla_m"
    feedback: bool = True
    shifts: dict[str, Any] | None = {
        "mean": [0.02583, -0.01347, 0.00151, -0.00822, 0.01141, 0.05428],
        "covariance": "kids_legacy/Nz_covariance.txt",
    }
    _alignment_limit = 6.0
    _data_sets = ("kids_legacy",)

    @classmethod
    def _alignment_params(cls, prefix: str, model: str) -> dict[str, Any]:
        if (name := _spelt(model)) not in _LEGACY_ALIGNMENTS:
            raise unknown("alignments", model, _LEGACY_ALIGNMENTS)
        if name == "nla_m":
            return MassAlignments.params(prefix, _RED_FRACTIONS.size)
        return super()._alignment_params(prefix, model)

    def measurements(self) -> GaussianData:
        if self.cuts is not None or self.angular_bins != "file":
            raise InputError("COSEBIs have no `cuts` or `angular_bins`. To drop modes, use `leave_out`.")
        path, nz_path = self._paths()
        modes, self._simulations = read_cosebis(path, nz_path), 0
        if len(modes.sources) != _RED_FRACTIONS.size:
            raise InputError(f"{path} has {len(modes.sources)} redshift bins, but KiDS-Legacy has six.")
        self._surveys = ["KiDS"]
        self._set_nuisance(len(modes.sources))
        self._by_mass = None
        if _spelt(self.alignments) == "nla_m":
            covariance = read_numbers(self.locate("kids_legacy/massdep_cov.txt"))
            self._by_mass = MassAlignments(self.prefix, _ALIGNMENT_MEANS, _RED_FRACTIONS, covariance)
        self._project(modes, lambda pair: COSEBIs(pair, modes.mode, *_LEGACY_ANGLES))
        bins = np.sort(modes.bins, axis=1) + 1
        self._labels = PointLabels("E_n", modes.mode + 1.0, "n", bins)
        return GaussianData(modes.values, modes.covariance, source=path)

    def _amplitude(self, params: Mapping[str, float]) -> Array | float:
        return self._by_mass.amplitudes(params) if self._by_mass else super()._amplitude(params)


def _spelt(model: object) -> str:
    """The name of a model of alignments, in one spelling."""
    return str(model).lower().replace("-", "_")
