"""What we write, we read back unchanged."""

import csv
import io
import os
import unicodedata

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bayeszoo import bo
from bayeszoo.bo.learning.history import History, PastTask, read_history
from bayeszoo.bo.space import Space
from bayeszoo.bo.space.frames import frame_params, params_frame
from bayeszoo.bo.space.labels import identity
from bayeszoo.bo.tables import parameter_header, write_csv
from bayeszoo.bo.tables.pool import read_pool

AWKWARD = [None, True, 1, "1", "NA", "None", "", "=1+1", "'x", "x", " x", "TRUE", -2.5, (1, 2)]
TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=6) | st.text(
    "'\"=-+@,;.%01e \t\r\n[]#", max_size=5
)
FINITE = st.floats(allow_nan=False, allow_infinity=False)
OPTIONS = st.sampled_from(AWKWARD) | TEXT | FINITE | st.integers(-9, 9)
SEEDED = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=list(HealthCheck),
)


@st.composite
def histories(draw):
    options = draw(st.lists(OPTIONS, min_size=2, max_size=6, unique_by=identity))
    names = st.sampled_from(["task", "value", "state", "=x", "X", "x", "a;b", "1", "é", "'q"])
    real, whole, parent, child = draw(st.lists(names, min_size=4, max_size=4, unique=True))
    space = {
        real: bo.Float(0, 1),
        whole: bo.Int(0, 9),
        parent: bo.Choice(options),
        child: bo.Choice(AWKWARD, when={parent: options[:1]}),
    }
    tasks = {}
    labels = TEXT.map(lambda text: unicodedata.normalize("NFC", text).strip()).filter(bool)
    for name in draw(st.lists(labels, min_size=1, max_size=3, unique=True)):
        points = []
        for _ in range(draw(st.integers(1, 2))):
            position = draw(st.integers(0, len(options) - 1))
            point = {
                real: space[real].clean(draw(FINITE), real),
                whole: draw(st.integers(-(10**9), 10**9)),
            }
            point[parent] = options[position]
            points.append(point | ({} if position else {child: draw(st.sampled_from(AWKWARD))}))
        tasks[name] = PastTask(points, [draw(st.floats(allow_nan=False)) for _ in points])
    return History(space, "minimize", tasks)


def contents(history):
    return repr({name: (t.params, t.values.tolist()) for name, t in history.tasks.items()})


@SEEDED
@given(histories())
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_histories_survive_frames_and_files(tmp_path_factory, history):
    path = tmp_path_factory.getbasetemp() / "history.csv"
    write_csv(history.to_frame(), path)
    for source in (history.to_frame(), path):
        again = read_history(source, history.space, direction="minimize", task="task")
        assert contents(again) == contents(history)
    points = [point for task in history.tasks.values() for point in task.params]
    assert repr(frame_params(history.space, params_frame(history.space, points))) == repr(points)


@SEEDED
@given(st.text('xy,;\t"\n\r01.-%e{}[] ', max_size=40), st.booleans())
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_any_text_is_read_or_refused(tmp_path_factory, text, with_header):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes((("x,y,value\n" if with_header else "") + text).encode())
    try:
        bo.Study({"x": bo.Int(0, 9), "y": bo.Choice([None, 1, "e"])}).add_table(path)
    except ValueError as error:
        assert "any.csv" in str(error)


def test_awkward_options_stay_apart_from_each_other_and_from_inactive(tmp_path):
    space = {"on": bo.Choice([True, False]), "label": bo.Choice(AWKWARD, when={"on": [True]})}
    points = [{"on": False}, *({"on": True, "label": label} for label in AWKWARD)]
    write_csv(params_frame(space, points), tmp_path / "pool.csv")
    assert repr([row.params for row in read_pool(tmp_path / "pool.csv", Space(space))[0]]) == repr(
        points
    )


@pytest.mark.parametrize("label", ["\x1b[0m", "a\x01", "\x7f"])
def test_a_control_character_does_not_make_a_short_file_binary(tmp_path, label):
    write_csv(pd.DataFrame({"label": [label]}), tmp_path / "pool.csv")
    rows, _ = read_pool(tmp_path / "pool.csv", Space({"label": bo.Choice([label, "other"])}))
    assert [row.params for row in rows] == [{"label": label}]


def test_text_stays_text_in_a_spreadsheet():
    risky = ["=1+1", "+1", "-x", "@a", "\t1", " =1", "007", "1e5", "3/4", "1-2", "Mar-1", "true"]
    stream = io.StringIO()
    write_csv(pd.DataFrame({"=name": risky, "x": -0.5, "plain": "5-phenylisoxazole"}), stream)
    assert list(csv.reader(io.StringIO(stream.getvalue()))) == [
        ["'=name", "x", "plain"],
        *([f"'{text}", "-0.5", "5-phenylisoxazole"] for text in risky),
    ]


def test_a_cell_with_another_locales_separator_is_quoted():
    stream = io.StringIO()
    write_csv(pd.DataFrame({"label": ["a;b", "plain"], "x": [1, 2]}), stream)
    assert stream.getvalue() == 'label,x\n"a;b","1"\nplain,2\n'


@pytest.mark.parametrize(
    ("name", "header"),
    [("x", "x"), ("value", "params_value"), ("hp/x", "params_hp/x"), ("hp/y", "hp/y")],
)
def test_a_header_gets_a_prefix_only_if_it_would_be_mistaken(name, header):
    assert parameter_header(name, taken=["value"], parameters=["x", name]) == header


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def disk_full(descriptor):
        raise OSError(28, "No space left on device")

    path = tmp_path / "out.csv"
    path.write_text("old")
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match=r"out\.csv: No space"):
        write_csv(pd.DataFrame({"x": [1]}), path)
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]
