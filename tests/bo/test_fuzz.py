"""Any input to a parser of ours gives a result or an error of our own.

The run is short and seeded. `FUZZ_ROUNDS=20000 pytest tests/bo/test_fuzz.py` makes it long.
"""

import io
import json
import os
import random
import re
import shutil
import sqlite3
import zipfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from bayeszoo import bo
from bayeszoo.bo.storage import schema
from bayeszoo.bo.tables import write_table

pytestmark = pytest.mark.filterwarnings("ignore")

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 300))
FIXTURES = Path(__file__).parents[1] / "fixtures"
SPACE = {
    "a": bo.Float(0, 1),
    "n": bo.Int(1, 99, log=True),
    "kind": bo.Choice(["x", None, 1, (1, 2)]),
    "oven": bo.Levels([60, 80], when={"kind": ["x"]}),
}
WORDS = """nan inf -inf null None true 1e999 1e-999 -0 0x1 1_0 1,5 85% failed pruned [] {} ** ""
value state number noise curve started constraint_0 info_a config kind oven 9999-99-99 0001-01-01"""
PIECES = [*"\0\t\r\n ,;|'\"`\\#%=<>+-*/()[]{}.:e01an²٣∞é\ufeff", *WORDS.split()]
PIECES += ["9" * 20, "9" * 400, "9" * 5000, "[" * 3000, "-" * 3000]
ODD = [None, True, -1, 0, 1.5, 1e308, 10**400, float("nan"), "", "a", [], [[]], [1], {}, {"a": 1}]
TABLE = """number,state,a,n,kind,oven,value,noise,constraint_0,info_a,curve,started,config
0,complete,0.5,3,x,60,1.5,0.1,-1,[1],"{""1"":2,""2"":1.5}",2031-01-31 14:30,{'b': 1}
1,stopped,0.25,9,None,,,,,b,"{""1"":3}",,
2,failed,1,1,"(1, 2)",,failed,,failed,,,,
"""
LINES = """{"config": {"a": 0.5, "n": 3, "kind": [1, 2]}, "value": 1, "curve": {"1": 2}}
{"config": {"a": 0.1, "n": 4, "kind": null}, "value": 2, "state": "complete"}
"""
TOML = """rules = ["a + 2 * n <= 9"]
objectives = { y = "maximize", z = { target = 7, bounds = [0, 14], threshold = 9 } }
a = { type = "float", low = 0, high = 1, step = 0.1, guess = 0.5 }
n = { type = "int", low = 1, high = 9, log = true }
kind = { type = "choice", options = ["x", 1, [1, 2]] }
oven = { type = "levels", values = [60, 80], when = { kind = ["x"] } }
mesh = { type = "fidelity", low = 1, high = 8, levels = [1, 8] }
"""


def mutated(text, rng):
    """With a few of its words or marks replaced, removed or joined by another."""
    parts = re.findall(r"[\w.]+|\W", text)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(parts))
        parts[at : at + rng.randint(0, 1)] = [rng.choice([*PIECES, "", rng.choice(parts)])]
    return "".join(parts)


def with_odd_value(tree, rng):
    """JSON in which one value somewhere is of another kind, or gone."""
    if not isinstance(tree, dict | list) or not tree or rng.random() < 0.1:
        return rng.choice(ODD)
    key = rng.choice(list(tree) if isinstance(tree, dict) else range(len(tree)))
    if rng.random() < 0.1:
        del tree[key]
    else:
        tree[key] = with_odd_value(tree[key], rng)
    return tree


def flipped(content, rng):
    at = rng.randrange(len(content))
    return content[:at] + rng.randbytes(2) + content[at + rng.choice([2, 2, 2, len(content)]) :]


def rounds(share=1.0):
    return map(random.Random, range(int(share * ROUNDS)))


@contextmanager
def ours_or_none(given):
    """An error of ours was raised by a `raise` in the library."""
    try:
        yield
    except Exception as error:
        error.add_note(f"The input was {given!r:.2000}")
        last = pytest.ExceptionInfo.from_exception(error).traceback[-1]
        is_ours = "bayeszoo" in last.frame.f_globals["__name__"] and "raise" in str(last.statement)
        if not (is_ours and isinstance(error, ValueError | TypeError)):
            raise


def read_in_every_way(path, given):
    with ours_or_none(given):
        bo.read_history(path, SPACE, direction="minimize").to_frame()
    study = bo.Study(SPACE)
    for read in (study.add_table, study.tell_table):
        with ours_or_none(given):
            read(path)
            repr(study), write_table(study.to_frame(), io.StringIO())


@pytest.mark.slow
def test_rules():
    for rng in rounds(2):
        with ours_or_none(text := mutated("0.5 <= 2 * a - (`n` + 1e-3) / 4 < 9", rng)):
            bo.Study(SPACE, rules=[text]).ask()


def test_the_space_file(tmp_path):
    for rng in rounds(2):
        (path := tmp_path / "space.toml").write_text(text := mutated(TOML, rng), "utf-8")
        with ours_or_none(text):
            bo.Study(path)


@pytest.mark.slow
@pytest.mark.parametrize("sample", [TABLE, LINES], ids=["csv", "json lines"])
def test_cells_and_headers(sample, tmp_path):
    for rng in rounds():
        (path := tmp_path / "table").write_text(text := mutated(sample, rng), "utf-8")
        read_in_every_way(path, text)


def test_a_workbook(tmp_path):
    (tmp_path / "a.csv").write_text(TABLE)
    (study := bo.Study(SPACE)).add_table(tmp_path / "a.csv")
    write_table(study.to_frame(), tmp_path / "a.xlsx")
    for rng in rounds(0.2):
        with (
            zipfile.ZipFile(tmp_path / "a.xlsx") as old,
            zipfile.ZipFile(tmp_path / "b", "w") as new,
        ):
            for name in old.namelist():
                text = old.read(name).decode()
                new.writestr(name, mutated(text, rng) if "sheet1" in name else text)
        read_in_every_way(tmp_path / "b", rng.getstate()[1][:2])


@pytest.mark.parametrize("name", ["study-v1.db", "study-v2.db", "study-v2-curves.db"])
@pytest.mark.slow
def test_a_stored_study(name, tmp_path):
    """Its bytes are changed, or else a record is, with a checksum to match."""
    for rng in rounds(0.5):
        path, given = Path(shutil.copyfile(FIXTURES / name, tmp_path / name)), "bytes"
        if rng.random() < 0.2:
            path.write_bytes(flipped(path.read_bytes(), rng))
        else:
            with closing(sqlite3.connect(path)) as db, db:
                schema.migrate(db)
                number, row = rng.choice(list(schema.read_rows(db)))
                part = rng.choice(["record", "settings", "settings", "pool"])
                text = row.record if part == "record" else schema.read_attachment(db, part)
                given = json.dumps(with_odd_value(json.loads(text), rng))
                if part == "record":
                    schema.write(db, {number: row._replace(record=given)}, {})
                else:
                    schema.write(db, {}, {part: given.encode()})
        with ours_or_none(given):
            study = bo.Study.open(path, strict=False)
            repr(study), study.pareto, study.to_frame()


@pytest.mark.parametrize("name", ["model-v1.zip", "model-v2.zip", "model-v2-several.zip"])
def test_a_stored_model(name, tmp_path):
    for rng in rounds(0.5):
        with zipfile.ZipFile(FIXTURES / name) as old, zipfile.ZipFile(tmp_path / name, "w") as new:
            parts = {member: old.read(member) for member in old.namelist()}
            if rng.random() < 0.3:
                given = rng.choice(list(parts))
                parts[given] = flipped(parts[given][:140], rng) + parts[given][140:]
            else:
                given = json.dumps(with_odd_value(json.loads(parts["model.json"]), rng))
                parts["model.json"] = given
            for member, content in parts.items():
                new.writestr(member, content)
        with ours_or_none(given):
            repr(bo.load_model(tmp_path / name))
