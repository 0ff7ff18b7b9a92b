"""What the models expect at points of the user's choice."""

from pathlib import Path

import pandas as pd
import pytest

from bayeszoo import bo

TOML = """
rules = ["not (metal == 'Ni' and temp >= 70)"]
constraints = ["impurity <= 2"]
cost = "price"
objectives.yield = { direction = "maximize", unit = "%" }
temp = { type = "float", low = 20, high = 80, unit = "°C" }
metal = { type = "choice", options = ["Pd", "Ni"] }
"""


@pytest.fixture
def lab(shell):
    Path("lab.toml").write_text(TOML, "utf-8")
    Path("pool.csv").write_text("temp,metal\n22,Pd\n33,Ni\n44,Pd\n")
    shell("init s.db lab.toml --seed 0 --candidates pool.csv --initial-trials 1000")
    return shell


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("temp=30", "'metal' is missing"),
        ("temp=30 metal=Cu", "must be one of ['Pd', 'Ni']"),
        ("tmp=30 metal=Pd", "Did you mean 'temp'"),
        ("none.csv", "none.csv"),
        ("gap.csv", "gap.csv, row 3: Parameter 'temp' is missing"),
        ("kelvin.csv", "°C"),
        ("temp=30 metal=Pd -o pool.csv", "pool.csv exists"),
    ],
)
def test_what_cannot_be_predicted_is_named(lab, words, cause):
    Path("gap.csv").write_text("temp,metal\n30,Pd\n,Ni\n")
    Path("kelvin.csv").write_text("temp (K),metal\n300,Pd\n")
    status, out, err = lab.run(f"predict s.db {words}")
    assert (status, out) == (1, "") and cause in err.splitlines()[-1]


def test_a_sheets_other_columns_get_no_warning(lab):
    lab("ask s.db -o plate.csv")
    assert "no result yet" in lab.error("predict s.db plate.csv")


@pytest.mark.slow
def test_every_outcome_at_any_point(lab):
    assert "no result yet" in lab.error("predict s.db temp=30 metal=Pd")
    for k, temp in enumerate(range(20, 76, 8)):
        told = f"--value {temp + 5} --value impurity={temp / 25}"
        lab(f"add s.db temp={temp} metal={['Pd', 'Ni'][k % 2]} {told}")
    lab("ask s.db -n 2 -o plate.csv")
    content = Path("s.db").read_bytes()
    Path("points.csv").write_text("Metal;Temp;yield;who\nPd;30,5;1;Jo\nNi;75;;\nPd;90;failed;\n")
    cool, barred, outside = found = lab.json("predict s.db points.csv -o out.csv")
    assert cool["params"] == {"temp": 30.5, "metal": "Pd"} and cool["excluded"] is None
    for name, truth in {"yield": 35.5, "impurity": 1.22}.items():
        assert 0.7 * truth < cool[name]["lower"] < truth < cool[name]["upper"] < 1.3 * truth
    assert cool["chance_feasible"] > 0.95 and barred["chance_feasible"] < 0.05
    assert "breaks the rule" in barred["excluded"] and "outside the bounds" in outside["excluded"]
    assert cool["price"]["mean"] == "nan"

    study, points = bo.Study.open("s.db"), [each["params"] for each in found]
    table = study.predict_outcomes(points)
    pd.testing.assert_frame_equal(table["impurity"], study.predict(points, objective="impurity"))
    assert [each["yield"] for each in found] == table["yield"].to_dict("records")
    advice = study.recommend()
    chance = study.predict_outcomes([advice.params])["chance_feasible"][0]
    assert chance == pytest.approx(advice.chance_feasible)
    written = pd.read_csv("out.csv")
    assert written["expected yield (%)"][0] == pytest.approx(cool["yield"]["mean"], abs=0.5)
    assert [each["params"] for each in lab.json("predict s.db out.csv")] == points
    assert len(lab.json("predict s.db plate.csv")) == 2

    status, out, err = lab.run("predict s.db temp=75 metal=Ni")
    assert status == 0 and "expected impurity" in out and "it breaks the rule" in out
    assert err == "Warning: 'price' has no result yet, so it cannot be predicted.\n"
    assert Path("s.db").read_bytes() == content
