"""One small family, so that the tests share compiled code."""

import pytest

from bayeszoo import bo
from bayeszoo.inference import TrainingSettings

FAMILY = bo.problems.FAMILIES["forrester"]


@pytest.fixture(scope="session")
def family():
    return FAMILY


@pytest.fixture(scope="session")
def learn():
    def from_frame(frame, direction="minimize", kind="banner", **settings):
        history = bo.read_history(frame, FAMILY.space, direction=direction, task="task")
        return bo.learn(history, kind=kind, settings=TrainingSettings(**settings))

    return from_frame


@pytest.fixture(scope="session")
def model(learn):
    return learn(FAMILY.history(tasks=30, points=16), steps=8000)
