"""The command, run in this process inside an empty folder."""

import json
import os
import sys
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import pytest
from click.testing import CliRunner

from bayeszoo.bo.cli import main

SPACE = """
[temp]
type = "float"
low = 20
high = 80

[time]
type = "int"
low = 5
high = 120
step = 5

[solvent]
type = "choice"
options = ["water", "DMSO", "=1+1"]

[salt]
type = "float"
low = 0.001
high = 1
log = true
when = { solvent = ["water"] }
"""


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


class Shell:
    def run(self, line, *words):
        with CliRunner().isolation() as (out, err, _):
            status = main([*line.split(), *words])
            sys.stdout.flush()
            return Outcome(status, out.getvalue().decode(), err.getvalue().decode())

    def __call__(self, line, *words):
        """What a command that succeeds prints."""
        outcome = self.run(line, *words)
        assert outcome.status == 0, outcome.err
        return outcome.out

    def json(self, line, *words):
        return json.loads(self(line, *words, "--json"), parse_constant=pytest.fail)

    def error(self, line, *words, status=1):
        """The one line that a command which fails prints."""
        outcome = self.run(line, *words)
        assert (outcome.status, outcome.out) == (status, ""), outcome
        assert outcome.err.startswith("Error: ") and outcome.err.count("\n") == 1, outcome.err
        return outcome.err


@pytest.fixture
def shell(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("space.toml").write_text(SPACE)
    with mock.patch.dict(os.environ):
        yield Shell()


@pytest.fixture
def study(shell):
    """`s.db`, whose suggestions need no model, and so no compilation."""
    shell("init s.db space.toml --direction maximize --seed 1 --initial-trials 1000")
    return Path("s.db")
