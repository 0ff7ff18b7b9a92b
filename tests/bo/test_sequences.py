"""Any order of asks, tells, reports, drops, reopenings and migrations agrees with a plain list."""

import math
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from bayeszoo import bo

SPACE = {"kind": bo.Choice([None, True, 1]), "n": bo.Int(1, 4, when={"kind": [True]})}
POINTS = [{"kind": None}, {"kind": 1}, *({"kind": True, "n": n} for n in range(1, 5))]
values = st.floats() | st.just(math.nan)
FORMAT_1 = """
    ALTER TABLE trials DROP COLUMN checksum;
    ALTER TABLE attachments DROP COLUMN checksum;
    DELETE FROM attachments WHERE name IN ('identity', 'stamps');
    PRAGMA user_version = 1;
"""
positions = st.integers(0, 99)


def outcome(value):
    return ("failed", None) if math.isnan(value) else ("complete", value)


class Campaign(RuleBasedStateMachine):
    """`expected` is the plain truth: (point, state, value) for each trial, and `curves` theirs."""

    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.path, self.expected = Path(self.folder.name) / "study.db", []
        self.studies = [
            bo.Study(SPACE, seed=0, initial_trials=999, path=path) for path in (None, self.path)
        ]
        self.curves, self.went_on = {}, set()

    def teardown(self):
        self.folder.cleanup()

    def refused(self, kind, action):
        for study in self.studies:
            with pytest.raises(kind):
                action(study)

    @rule()
    def ask(self):
        states = [state for _, state, _ in self.expected]
        used = {repr(point) for point, state, _ in self.expected if state != "dropped"}
        if "queued" not in states and len(used) == len(POINTS):
            self.refused(bo.SpaceExhausted, bo.Study.ask)
            return
        trial, _ = (study.ask() for study in self.studies)
        if "queued" in states:
            assert trial.number == states.index("queued")
            self.expected[trial.number][1] = "pending"
        else:
            assert repr(trial.params) not in used
            self.expected.append([trial.params, "pending", None])

    @precondition(lambda self: self.expected)
    @rule(position=positions, value=values, correct=st.booleans())
    def tell(self, position, value, correct):
        number = position % len(self.expected)
        if self.ended_by_report(number) and not correct:
            (state,) = {study.tell(number, value).state for study in self.studies}
            if state == "complete":  # only if the run went on: a value that it showed is no result
                assert number in self.went_on or value not in self.curves[number].values()
                self.expected[number][1:] = outcome(value)
            return
        if self.expected[number][1] not in ("pending", "queued") and not correct:
            self.refused(ValueError, lambda study: study.tell(number, value))
            return
        for study in self.studies:
            study.tell(number, value, correct=correct)
        self.expected[number][1:] = outcome(value)

    def ended_by_report(self, number):
        state, curve = self.expected[number][1], self.curves.get(number, {})
        return state == "stopped" or (
            state == "failed" and not np.isfinite([*curve.values()]).all()
        )

    @precondition(lambda self: self.expected)
    @rule(position=positions, step=st.integers(0, 4), value=st.integers(-9, 9) | values)
    def report(self, position, step, value):
        pending = [k for k, (_, state, _) in enumerate(self.expected) if state == "pending"]
        number = pending[-1] if pending and position % 4 else position % len(self.expected)
        if self.ended_by_report(number):
            assert not any(study.report(number, step, value) for study in self.studies)
            if step > max(self.curves[number]):
                self.curves[number][step] = float(value)
                self.went_on.add(number)
                if not math.isfinite(value):
                    self.expected[number][1] = "failed"
        elif number not in pending:
            self.refused(ValueError, lambda study: study.report(number, step, value))
        else:
            (goes_on,) = {study.report(number, step, value) for study in self.studies}
            self.curves[number] = dict(
                sorted((self.curves.get(number, {}) | {step: float(value)}).items())
            )
            if not goes_on:
                self.expected[number][1] = "stopped" if math.isfinite(value) else "failed"

    @rule()
    def back_to_format_1(self):
        """So that the next write migrates it."""
        with closing(sqlite3.connect(self.path)) as db:
            if db.execute("PRAGMA user_version").fetchone() != (1,):
                db.executescript(FORMAT_1)
        self.reopen(with_space=False)

    @precondition(lambda self: self.expected)
    @rule(position=positions)
    def drop(self, position):
        for study in self.studies:
            study.drop(position % len(self.expected), correct=True)
        self.expected[position % len(self.expected)][1] = "dropped"

    @rule(point=st.sampled_from(POINTS), value=st.none() | values)
    def add_or_enqueue(self, point, value):
        for study in self.studies:
            study.enqueue(point) if value is None else study.add(point, value)
        self.expected.append([point, *(("queued", None) if value is None else outcome(value))])

    @rule(with_space=st.booleans())
    def reopen(self, with_space):
        path = self.path
        self.studies[1] = bo.Study(SPACE, path=path) if with_space else bo.Study.open(path)

    @invariant()
    def both_hold_the_truth(self):
        complete = [value for _, state, value in self.expected if state == "complete"]
        for study in self.studies:
            assert repr([[t.params, t.state, t.value] for t in study.trials]) == repr(self.expected)
            assert [trial.number for trial in study.trials] == list(range(len(self.expected)))
            assert repr({t.number: t.curve for t in study.trials if t.curve}) == repr(
                dict(sorted(self.curves.items()))
            )
            assert (study.best and study.best.value) == min(complete, default=None)


TestCampaign = Campaign.TestCase
TestCampaign.settings = settings(
    derandomize=True, database=None, deadline=None, max_examples=30, stateful_step_count=40
)
