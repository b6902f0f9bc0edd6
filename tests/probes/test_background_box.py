"""Over all of CosmoMC's prior, a probe of the expansion rejects only universes that have no big bang."""

import math
from itertools import product

import numpy as np
import pytest
from cosmologies import model_of

from cosmogain.probes.observables import QUANTITIES, Observables
from cosmogain.probes.supernovae.samples import read_union3

BOX = {"H0": (20, 100), "ombh2": (0.005, 0.1), "omch2": (0.001, 0.99)}
EXTENSIONS = [{}, {"omk": (-0.3, 0.3)}, {"omk": (-0.3, 0.3), "w": (-3, 1), "wa": (-3, 2)}]


def points(box, count):
    inside = np.random.default_rng(0).uniform(*np.array(list(box.values())).T, (count, len(box)))
    return [list(map(float, point)) for point in (*product(*box.values()), *inside)]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    "probe",
    [
        *("SNLS", "PantheonPlus", "DESDovekie", "Union3", "SH0ES", "BAO", "Table"),
        {"JLA": {"dataset": "binned"}},
        {"BAO": {"dataset": "desi_dr2", "free_rdrag": True}},
    ],
    ids=str,
)
def test_corners_and_inside(real_data, tmp_path, probe):
    if probe == "Table":
        names = [name for name in QUANTITIES if "8" not in name]
        z = np.array([0 if QUANTITIES[name].today else 3.0 for name in names])
        rows = zip(z, names, Observables(z, names).typical, strict=True)
        lines = ["z quantity value error", *(f"{at} {name} {value} {value / 50}" for at, name, value in rows)]
        (tmp_path / "table.txt").write_text("\n".join(lines))
        probe = {"Table": {"table": str(tmp_path / "table.txt")}}
    for box in (BOX | extension for extension in EXTENSIONS):
        model, plain = model_of(probe, box), model_of("H0", box)
        allowed = [math.isfinite(plain.loglike(point, return_derived=False)) for point in points(box, 300)]
        found = [math.isfinite(model.loglike(point, return_derived=False)) for point in points(box, 300)]
        assert found == allowed and np.mean(allowed) > 0.7


def test_a_few_redshifts_stand_for_all_wherever_it_matters(real_data):
    """Beside distances to each supernova, in universes as odd as the box holds."""
    box = BOX | EXTENSIONS[-1]
    model, supernovae = model_of("Union3", box), read_union3(real_data / "union3")
    z, inverse = supernovae.z_cmb, np.linalg.inv(supernovae.covariances[0, 0])
    inverse -= np.outer(inverse.sum(0), inverse.sum(0)) / inverse.sum()
    pairs = []
    for point in points(box, 3000):
        if math.isfinite(found := model.loglike(point, return_derived=False)):
            distances = np.abs(model.provider.get_angular_diameter_distance(z)) * (1 + z) ** 2
            residual = supernovae.light_curves[:, 0] - 5 * np.log10(distances)
            pairs.append((found, -0.5 * residual @ inverse @ residual))
    found, exact = np.array(pairs).T
    near = np.maximum(found, exact) > exact.max() - 50
    assert near.sum() > 100
    assert found[near] == pytest.approx(exact[near], abs=0.01)
