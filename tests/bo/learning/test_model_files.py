import json
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpyro import handlers
from numpyro.infer.util import log_density

from bayeszoo import bo
from bayeszoo.bo.driver import beliefs, outcomes
from bayeszoo.bo.learning import corpus, selection, splits, structure, validation
from bayeszoo.bo.learning.migration import migrate
from bayeszoo.bo.scaling import maps, sentinels, warping
from bayeszoo.bo.space import Space
from bayeszoo.inference.beliefs import effort
from bayeszoo.inference.meta import calibration, new_tasks, surfaces, training

FIXTURE = Path(__file__).parents[2] / "fixtures" / "model-v1.zip"
FIXTURE_MEAN = 0.5015  # what its network gave at one point when it was saved
# What `density_and_scalings` gave when the format was defined: the density, and the scores' sum.
FIXTURE_DENSITY, FIXTURE_SCORES = -35.658435049, 1635858.425846


@pytest.mark.slow
def test_a_loaded_model_suggests_the_same(family, model, tmp_path):
    model.save(tmp_path / "model")
    loaded = bo.load_model(tmp_path / "model")
    first, second = (
        bo.minimize(family.task(0), family.space, budget=3, model=m) for m in (model, loaded)
    )
    assert first.trials == second.trials
    assert (loaded.settings, loaded.report) == (model.settings, model.report)
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_a_study_reopens_from_its_own_file(family, model, tmp_path):
    task, path = family.task(0), tmp_path / "study.db"
    bo.minimize(task, family.space, budget=2, model=model, path=path)
    resumed = bo.Study.open(path).optimize(task, 2)
    assert resumed.trials == bo.minimize(task, family.space, budget=4, model=model).trials


def test_the_first_format_opens_whole(tmp_path):
    model = bo.load_model(FIXTURE)
    assert list(model.space) == ["rate", "depth", "kind"]
    assert model.space["kind"].options == ("a", None, 1)
    assert (model.direction, model.report.tasks, model.settings.additive) == ("maximize", 6, True)
    with zipfile.ZipFile(FIXTURE) as archive, archive.open("affinity.npy") as member:
        np.testing.assert_array_equal(model.surrogate.affinity, np.load(member))
    mean = model.surrogate.network(np.array([[0.5, 0.5, 1, 0, 0]]), np.ones(2)).mean
    assert float(mean[0]) == pytest.approx(FIXTURE_MEAN, abs=0.005)
    trial = bo.Study(model.space, model=model, seed=0).ask()
    assert trial.params["kind"] is None  # the best option in every past task


def test_a_model_of_the_first_format_is_saved_in_the_present_one(tmp_path):
    bo.load_model(FIXTURE).save(tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as archive:
        assert json.loads(archive.read("model.json"))["version"] == 3


@pytest.mark.usefixtures("float64")
def test_the_second_format_keeps_its_density():
    model = bo.load_model(FIXTURE.with_name("model-v2.zip"))
    assert model.surrogate.drifts
    assert model.surrogate.past.weights.shape[1] > 1
    found = density_of(model, np.array([[0.5], [0.1], [1.3]]))
    assert found == pytest.approx(-29.719634057, abs=1e-6)  # as when the format was defined


def density_of(model, x):
    """The log density of three results, at fixed latents."""
    y = np.array([0.3, -1.0, 0.8])
    sites = handlers.trace(handlers.seed(model, 0)).get_trace(x, y)
    latents = {n: np.full_like(site["value"], 0.4) for n, site in sites.items() if n != "y"}
    return float(log_density(model, (x, y), {}, latents)[0])


def changed(value):
    """The value with every number in it changed, and whole numbers kept whole."""
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(changed, value))
    return 2 * value + 3 if isinstance(value, int | float | np.ndarray) else value


def density_and_scalings():
    """The fixture's log density at fixed latents, and its scores under each kind of scaling."""
    model = bo.load_model(FIXTURE)
    x = np.array([[0.5, 0.2, 1, 0, 0], [0.1, 0.9, 0, 1, 0], [1.3, -0.1, 0, 0, 1]])
    near_ties, decades = [1.0, 1.001, 1.002], 10.0 ** np.arange(-3, 5)
    converging = np.append(np.linspace(1, 30, 11), [500.0, *0.5 ** np.arange(30)])
    scores = [
        replace(model.scaling, kind=kind)(np.array(losses)).forward(np.geomspace(1e-3, 1e4, 15))
        for kind in ("shared", "ranks", "standard")
        for losses in ([], [2.0], near_ties, decades, converging)
    ]
    return density_of(model, x), np.array(scores)


@pytest.mark.usefixtures("float64")
def test_a_saved_model_does_not_depend_on_the_tuned_numbers(monkeypatch):
    density, scores = density_and_scalings()
    assert density == pytest.approx(FIXTURE_DENSITY, abs=1e-6)
    assert np.abs(scores).sum() == pytest.approx(FIXTURE_SCORES, rel=1e-9)
    learning = (corpus, selection, splits, structure, validation)
    asking = (beliefs, outcomes, effort, maps, sentinels, warping)
    for modules in (asking, learning, (calibration, new_tasks, surfaces, training)):
        names = [(module, name) for module in modules for name in vars(module) if name.isupper()]
        assert len(names) > 20
        for module, name in names:
            monkeypatch.setattr(module, name, changed(getattr(module, name)))
    new_density, new_scores = density_and_scalings()
    assert new_density == density
    np.testing.assert_array_equal(new_scores, scores)


def rewritten(path, source=FIXTURE, without="", **changes):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(path, "w") as new:
        for name in set(old.namelist()) - {without}:
            content = old.read(name)
            if name == "model.json":
                content = json.dumps(json.loads(content) | changes)
            new.writestr(name, content)
    return path


def test_a_newer_file_and_a_wrong_space_say_which(tmp_path):
    with pytest.raises(ValueError, match="newer format version 99"):
        bo.load_model(rewritten(tmp_path / "new", version=99))
    space = {"rate": {"type": "float", "low": 0, "high": 1, "log": False, "step": None}}
    with pytest.raises(ValueError, match="do not fit its space"):
        bo.load_model(rewritten(tmp_path / "other", space=space))


def test_a_file_with_a_part_of_the_surfaces_is_refused(tmp_path):
    path = rewritten(tmp_path / "part", FIXTURE.with_name("model-v2.zip"), "past_points.npy")
    with pytest.raises(ValueError, match="damaged"):
        bo.load_model(path)


@pytest.mark.parametrize(
    "damage",
    [
        lambda b: b[: len(b) // 2],
        lambda b: b[:3000] + b"oops" + b[3004:],
        lambda b: b"",
        bytes.upper,
    ],
)
def test_a_damaged_file_is_named(tmp_path, damage):
    (tmp_path / "broken").write_bytes(damage(FIXTURE.read_bytes()))
    with pytest.raises(ValueError, match=r"broken .*damaged"):
        bo.load_model(tmp_path / "broken")


def test_an_array_that_claims_a_huge_shape_is_damage(tmp_path):
    with zipfile.ZipFile(FIXTURE) as old, zipfile.ZipFile(tmp_path / "model", "w") as new:
        for name in set(old.namelist()) - {"readout.npy"}:
            new.writestr(name, old.read(name))
        with new.open("readout.npy", "w") as member:
            header = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
            np.lib.format.write_array_header_1_0(member, header)
    with pytest.raises(ValueError, match="is damaged"):
        bo.load_model(tmp_path / "model")


def test_a_model_of_format_2_keeps_the_descriptors_that_its_release_chose():
    table = pd.DataFrame(np.sin(np.outer(range(1, 13), range(1, 41)) ** 2))
    space = Space({"c": bo.Choice(range(12), descriptors=table)})
    migrate(header := {"version": 2, "space": space.to_json()})
    found = Space.from_json(Space.from_json(header["space"]).to_json())
    assert found == space
    assert bo.Encoding(found).inputs == ["c: 17", "c: 5", "c: 31", "c: 27", "c"]
    x = bo.encode(found, [{"c": option} for option in range(12)])
    assert x[:, 0] == pytest.approx((table[17] - table[17].min()) / np.ptp(table[17]))
    fewer = bo.Choice([0], descriptors=found["c"].descriptors)  # so no descriptor varies
    assert np.isfinite(bo.encode({"c": fewer, "x": bo.Float(0, 1)}, [{"c": 0, "x": 0}])).all()
