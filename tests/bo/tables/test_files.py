"""A file as people save it gives the same result as a clean one, or a message."""

import gzip
import json
import os
import subprocess
import sys
import threading
import tracemalloc
import zipfile

import openpyxl
import pandas as pd
import pytest

from bayeszoo import bo
from bayeszoo.bo import limits
from bayeszoo.bo.learning.history import read_history
from bayeszoo.bo.space import Space
from bayeszoo.bo.tables.pool import read_pool

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

SPACE = {
    "temp": bo.Float(-20, 120),
    "cycles": bo.Int(1, 5000),
    "solvent": bo.Choice(["DMSO", "Éther"]),
    "dry": bo.Choice([True, False]),
}
HEADER = "temp,cycles,solvent,dry,yield\n"
BODY = "25.5,3,DMSO,True,85\n-0.5,1200,Éther,False,12.25\n"
CLEAN = HEADER + BODY
POINTS = [
    {"temp": 25.5, "cycles": 3, "solvent": "DMSO", "dry": True},
    {"temp": -0.5, "cycles": 1200, "solvent": "Éther", "dry": False},
]
VALUES = [85.0, 12.25]
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
RECORDS = [point | {"yield": value} for point, value in zip(POINTS, VALUES, strict=True)]
ROWS = [list(RECORDS[0]), *(list(record.values()) for record in RECORDS)]


def read(source, space=SPACE, **options):
    options = {"objective": "yield", "direction": "maximize"} | options
    return read_history(source, space, **options)


def saved(folder, content, name="runs.csv"):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        page = book.create_sheet(title)
        for row in rows:
            page.append(row)
    book.save(path)
    return path


def assert_clean(history):
    (task,) = history.tasks.values()
    assert repr(task.params) == repr(POINTS)  # repr tells 3 from 3.0, and True from 1
    assert task.values.tolist() == VALUES


def with_column(header, *cells):
    lines = zip(CLEAN.splitlines(), [header, *cells], strict=True)
    return "".join(f"{cell},{line}\n" for line, cell in lines)


SAME = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "utf-16 without a mark, big-endian": CLEAN.replace("É", "E\u0301").encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "first accent far down": (HEADER + "\n" * 300_000 + BODY).encode("cp1252"),
    "long cell": with_column("log", "x" * 140_000, ""),
    "windows-1252": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac lines": CLEAN.replace("\n", "\r"),
    "decomposed accents": CLEAN.replace("É", "E\u0301"),
    "gzip": gzip.compress(CLEAN.encode()),
    "decimal commas": SEMICOLONS,
    "decimal commas and thousands": SEMICOLONS.replace("1200", "1.200"),
    "quoted decimal commas": CLEAN.replace("25.5", '"25,5"').replace("12.25", '"12,25"'),
    "thousands": CLEAN.replace("1200", '"1,200"'),
    "separator line": "sep=;\n" + SEMICOLONS,
    "title": "Screen 4, by temp, May\nyield\n\n" + CLEAN,
    "blank rows": "\n" + CLEAN.replace("85\n", "85\n\n,,,,\n") + " \n",
    "units": HEADER + "°C,,,,%\n" + BODY,
    "units in brackets": HEADER + "(°C),[-],(name),,[%]\n" + BODY,
    "header again": CLEAN.replace("85\n", "85\n" + HEADER),
    "remark": CLEAN + "Exported by the robot\n",
    "total": CLEAN + "Total,1203,,,97.25\n",
    "spaces": CLEAN.replace(",", " , ").replace("DMSO", "\u00a0DMSO"),
    "space after quotes": CLEAN.replace("DMSO", ' "DMSO" '),
    "upper case": CLEAN.upper(),
    "lower case": CLEAN.lower(),
    "booleans as words": CLEAN.replace("True", "yes").replace("False", "0"),
    "integer as float": CLEAN.replace(",3,", ",3.0,").replace("1200", "1.2E+03"),
    "percent": CLEAN.replace("85", "85%").replace("12.25", "12.25 %"),
    "guard": CLEAN.replace("-0.5", "'-0.5").replace("DMSO", "'DMSO"),
    "typeset minus": CLEAN.replace("-", "\u2212"),
    "index column": with_column("", 0, 1),
    "junk column": with_column("ratio", "#DIV/0!", '"two\nlines"'),
    "padded notes": with_column("notes", "ok\0\0", ""),
    "state of matter": with_column("state", "solid", "liquid"),
    "prefixes": "params_temp,param_cycles,params.solvent,config/dry,metrics.yield\n" + BODY,
    "nested prefixes": "config/a/temp,param_step__cycles,solvent,dry,yield\n" + BODY,
    "json lines": "".join(json.dumps(record) + "\n" for record in RECORDS),
    "json array": json.dumps(RECORDS, indent=2),
    "json objects on several lines": "".join(json.dumps(r, indent=2) for r in RECORDS),
    "nested json": "\n".join(json.dumps({"config": r, "yield": r["yield"]}) for r in RECORDS),
}


@pytest.mark.parametrize("form", SAME)
def test_reads_like_the_clean_file(tmp_path, form):
    path = saved(tmp_path, SAME[form])
    assert_clean(read(path))
    (study := bo.Study(SPACE)).add_table(path, objective="yield")
    assert [(t.params, t.value) for t in study.trials] == list(zip(POINTS, VALUES, strict=True))


REFUSED = {
    "word": (CLEAN.replace("-0.5", "cold"), r"row 3, column 'temp': 'cold' is not a number"),
    "word in row 1": (CLEAN.replace("25.5", "rt"), r"row 2, column 'temp': 'rt'"),
    "result": (CLEAN.replace("12.25", "<5"), r"row 3, column 'yield': '<5' is not a number"),
    "fraction": (CLEAN.replace(",3,", ",3.5,"), r"row 2, column 'cycles'.* not a whole number"),
    "ambiguous": (SEMICOLONS.replace("12,25", "1.234"), r"row 3, column 'yield'.*1.234 or 1234"),
    "percent among fractions": (
        CLEAN.replace("85", "85%").replace("12.25", "0.4"),
        r"row 2, column 'yield'.*85 or 0.85",
    ),
    "bare decimal comma": (CLEAN.replace("-0.5", "-0,5"), "row 3 has 6 cells"),
    "open quote": (CLEAN.replace("DMSO", '"DMSO'), "row 2.*quotation mark"),
    "open quote in the last row": (CLEAN.replace("12.25", '"12.25'), "row 3.*quotation mark"),
    "quote closed by the next": (
        CLEAN.replace("DMSO", '"DMSO').replace("Éther", '"Éther"'),
        "row 2.*quotation mark",
    ),
    "not detected": (CLEAN.replace("12.25", "n.d."), "row 3.*nothing was detected"),
    "two results": (with_column("yield", 1, 2), "could both be 'yield'"),
    "no result": (CLEAN.replace("yield", "Yield (%)"), r"Did you mean 'Yield \(%\)'"),
    "unit in header": (CLEAN.replace("temp", "Temp /°C"), "Did you mean 'Temp /°C'"),
    "no header": (BODY, "no column for any parameter"),
    "empty": ("", "is empty"),
    "binary": (b"PAR1\0\0\x81", "not text"),
    "cut gzip": (gzip.compress(CLEAN.encode())[:-9], "damaged gzip"),
    "cut workbook": (b"PK\x03\x04abc", "damaged workbook"),
    "snapshot": (json.dumps({"experiment": {"trials": {"0": {}}}}, indent=1), "Export a table"),
    "cut json": (SAME["json lines"][:-9], "line 2, column .* not valid JSON"),
}


@pytest.mark.parametrize("form", REFUSED)
def test_refusal_names_the_place_and_cause(tmp_path, form):
    content, message = REFUSED[form]
    with pytest.raises(ValueError, match=f"runs.csv.*{message}"):
        read(saved(tmp_path, content))


@pytest.mark.parametrize(
    ("encoding", "name", "options"),
    [
        ("cp1252", "Lösungsmittel", ["Wasser", "Essigsäure"]),
        ("cp1251", "Растворитель", ["Вода", "Этанол"]),
        ("gb18030", "溶剂", ["水", "乙醇"]),
        ("cp932", "溶媒", ["水", "エタノール"]),
        ("cp1252", "solvent", ["Éthanol", "Eau"]),
        ("cp932", "solvent", ["トルエン", "アセトン"]),
        ("gb18030", "solvent", ["甲苯", "丙酮"]),
        ("cp1250", "site", ["Łódź", "Plzeň"]),
        ("mac-roman", "chemist", ["Müller", "René"]),
    ],
)
def test_the_encoding_is_detected(tmp_path, encoding, name, options):
    text = f"{name},yield\n{options[0]},1\n{options[1]},2\n"
    history = read(saved(tmp_path, text.encode(encoding)), {name: bo.Choice(options)})
    assert history.tasks["runs"].params == [{name: option} for option in options]
    assert "its encoding is guessed as" in str(history.report)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_unicode_takes_no_guess(tmp_path, encoding):
    assert "guess" not in str(read(saved(tmp_path, CLEAN.encode(encoding))).report)


def test_a_message_names_a_guessed_encoding(tmp_path):
    path = saved(tmp_path, "\n".join(["solvent", "Вода", "Этанол"]).encode("cp1251"))
    with pytest.raises(ValueError, match=r"runs.csv \(encoding guessed as .*1251\), row 2"):
        read_pool(path, Space({"solvent": SPACE["solvent"]}))


def test_a_named_encoding_overrules_detection(tmp_path):
    space = {"site": bo.Choice(["Łódź", "Plzeň"])}
    path = saved(tmp_path, "site,value\nŁódź,1\nPlzeň,2\n".encode("cp1250"))
    study = bo.Study(space)
    study.add_table(path, encoding="cp1250")
    assert [trial.params["site"] for trial in study.trials] == ["Łódź", "Plzeň"]
    assert_clean(read(saved(tmp_path, SAME["byte-order mark"]), encoding="utf-8"))
    with pytest.raises(ValueError, match=r"runs\.csv is not text in utf-8.*encoding="):
        read(saved(tmp_path, SAME["windows-1252"]), encoding="utf-8")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_read(tmp_path):
    os.mkfifo(pipe := tmp_path / "runs")
    threading.Thread(target=pipe.write_bytes, args=[CLEAN.encode()], daemon=True).start()
    assert_clean(read(pipe))


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_empty_columns_take_no_memory(tmp_path, kind):
    if kind == "csv":
        path = saved(tmp_path, HEADER.replace("\n", "," * 5000 + "\n") + BODY * 500)
    else:
        header = [*ROWS[0], *[None] * 16_378, "stray"]  # in the last column, XFD
        path = workbook(tmp_path / "runs.xlsx", a=[header, *ROWS[1:] * 500])
    read(path)  # so that imports do not count
    tracemalloc.start()
    try:
        assert read(path).report.kept == 1000
        assert tracemalloc.get_traced_memory()[1] < 10e6  # padded rows would take 40 MB or more
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("kind", ["csv", "frame"])
def test_ignored_columns_take_no_memory(tmp_path, kind):
    frame = pd.DataFrame(0.123456, range(5000), ["temp", "yield", *map("c{}".format, range(98))])
    source = frame if kind == "frame" else saved(tmp_path, frame.to_csv(index=False))
    space = {"temp": SPACE["temp"]}
    read(source, space)
    tracemalloc.start()
    try:
        assert read(source, space).report.kept == 5000
        assert tracemalloc.get_traced_memory()[1] < 15e6  # the file has 4.5 MB; its cells take 30
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("limit", "what"),
    [
        ("formats.MAX_TEXT_CELLS", "cells in"),
        ("grids.MAX_HELD_CELLS", "cells to use"),
        ("grids.MAX_TABLE_COLUMNS", "columns"),
        ("grids.MAX_TABLE_ROWS", "rows"),
    ],
)
def test_the_limits_of_a_text_file(tmp_path, monkeypatch, limit, what):
    monkeypatch.setattr(f"bayeszoo.bo.tables.files.{limit}", 1)
    with pytest.raises(ValueError, match=f"{what}.*runs.csv, and the limit is 1"):
        read(saved(tmp_path, CLEAN))


def test_merged_cells_have_their_value_in_every_row(tmp_path):
    points = [
        {"solvent": solvent, "temp": temp, "cycles": cycles, "dry": True}
        for solvent in ("DMSO", "Éther")
        for temp in (20.5, 40.5)
        for cycles in (1, 2)
    ]
    frame = pd.DataFrame(points).assign(**{"yield": range(8)})
    frame.set_index(["solvent", "temp", "cycles"]).to_excel(tmp_path / "runs.xlsx")
    book = openpyxl.load_workbook(tmp_path / "runs.xlsx")
    assert book.active.merged_cells
    book.active["A10"] = "A remark as wide as the table"
    book.active.merge_cells("A10:E11")
    book.save(tmp_path / "runs.xlsx")
    history = read(tmp_path / "runs.xlsx")
    assert history.tasks["runs"].params == points
    assert list(history.report.dropped) == ["it is a remark"]


def test_decimal_settles_an_ambiguous_number(tmp_path):
    path = saved(tmp_path, 'temp,yield\n1,"1,234"\n')
    space = {"temp": SPACE["temp"]}
    with pytest.raises(ValueError, match="decimal="):
        read(path, space)
    assert read(path, space, decimal=",").tasks["runs"].values == [1.234]
    assert read(path, space, decimal=".").tasks["runs"].values == [1234]


def test_bounds_say_what_a_percentage_means(tmp_path):
    path = saved(tmp_path, "share,load,yield\n5.6%,5.6%,1\n85%,85%,2\n")
    history = read(path, {"share": bo.Float(0, 1), "load": bo.Float(0, 100)})
    assert history.tasks["runs"].params[0] == {"share": 0.056, "load": 5.6}
    assert "85% is read as 0.85" in str(history.report)


def test_headers_and_labels_are_mapped(tmp_path):
    text = CLEAN.replace("temp", "Temp /°C").replace("DMSO", "DMSO (4)").replace("25.5", "rt")
    values = {"solvent": {"DMSO (4)": "DMSO"}, "temp": {"RT": 25.5}}
    assert_clean(read(saved(tmp_path, text), columns={"Temp /°C": "temp"}, values=values))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": {"T": "tmep"}}, "Did you mean 'temp'"),
        ({"columns": {"temp": "T"}}, r"header comes first: columns=\{'T': 'temp'\}"),
        ({"values": {"solvnet": {}}}, "Did you mean 'solvent'"),
        ({"values": {"solvent": {"x": "DMS"}}}, "Did you mean 'DMSO'"),
        ({"objective": "yeild"}, "Did you mean 'yield'"),
        ({"task": "substrate"}, "no column for the task 'substrate'"),
        ({"encoding": "latin-99"}, "'latin-99' is no known encoding"),
        ({"encoding": "hex"}, "'hex' is no known encoding"),
        ({"direction": None}, "Pass direction="),
        ({"space": None}, "Pass the space"),
    ],
)
def test_mistaken_arguments(tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        read(saved(tmp_path, CLEAN), **options)


def test_missing_file(tmp_path):
    saved(tmp_path, CLEAN)
    with pytest.raises(FileNotFoundError, match=r"Did you mean 'runs\.csv'"):
        read(tmp_path / "run.csv")


def test_a_workbook_is_one_task_a_sheet(tmp_path):
    titled = [["Screen"], [], *([None, *row] for row in ROWS)]
    path = workbook(tmp_path / "lab.xlsx", notes=[["See above"]], a=titled, b=ROWS[:2], empty=[])
    history = read(path)
    assert {name: len(task) for name, task in history.tasks.items()} == {"a": 2, "b": 1}
    assert "sheet 'notes'" in str(history.report)
    assert_clean(read(path, sheet="a"))
    with pytest.raises(ValueError, match="Did you mean 'notes'"):
        read(path, sheet="note")
    with pytest.raises(ValueError, match="Name one with sheet="):
        bo.Study(SPACE).add_table(path, objective="yield")


def test_a_workbook_reads_as_it_is_shown(tmp_path):
    path = workbook(tmp_path / "lab.xlsx", a=ROWS)
    book = openpyxl.load_workbook(path)
    book["a"]["E2"], book["a"]["A2"], book["a"]["G3"] = 0.85, "25.5", "#DIV/0!"
    book["a"]["E2"].number_format = "0%"
    book.save(path)
    assert_clean(read(path))


def test_a_folder_is_one_task_a_file(tmp_path):
    saved(tmp_path, CLEAN, "a.csv")
    saved(tmp_path, gzip.compress(CLEAN.replace(",", "\t").encode()), "b.tsv.gz")
    workbook(tmp_path / "c.xlsx", Sheet1=ROWS)
    saved(tmp_path, SAME["json lines"], "a.jsonl")
    for name in ("README.txt", "plot.png", "~$c.xlsx", "._a.csv", "settings.json"):
        saved(tmp_path, "{}", name)
    history = read(tmp_path)
    assert list(history.tasks) == ["a", "a (2)", "b", "c"]
    assert "plot.png" in str(history.report)
    assert len(read([tmp_path / "a.csv", pd.DataFrame(RECORDS)]).tasks) == 2


def test_size_limits_count_expansion(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 50_000)
    big = CLEAN + "\n" * 100_000
    book = workbook(tmp_path / "big.xlsx", a=ROWS)
    with zipfile.ZipFile(book, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/more.xml", big)
    for path in (saved(tmp_path, big), saved(tmp_path, gzip.compress(big.encode()), "a.gz"), book):
        with pytest.raises(ValueError, match=f"{path.name}.*limit.*50,000"):
            read(path)
    monkeypatch.setattr(limits, "MAX_POOL_ROWS", 1)
    with pytest.raises(ValueError, match="the limit is 1"):
        read_pool(RECORDS, Space(SPACE))


def test_a_missing_extra_says_how_to_install_it(tmp_path, monkeypatch):
    path = workbook(tmp_path / "lab.xlsx", a=ROWS)
    for module, source, extra in (("openpyxl", path, "excel"), ("optuna", "sqlite://", "optuna")):
        monkeypatch.setitem(sys.modules, module, None)
        with pytest.raises(ImportError, match=rf'pip install "\.\[{extra}\]"'):
            read(source)


def test_importing_loads_nothing_heavy():
    code = (
        "import sys, bayeszoo.bo.learning.history;"
        "assert not {'jax', 'optuna', 'openpyxl', 'bayeszoo.bo.driver'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
