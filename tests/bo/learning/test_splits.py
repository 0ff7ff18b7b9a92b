"""What `learn` reports comes from rows and tasks that the model has not seen in any form."""

import numpy as np
import pandas as pd
import pytest

from bayeszoo import bo
from bayeszoo.bo.learning.corpus import Corpus
from bayeszoo.bo.learning.validation import explained_shares
from bayeszoo.inference.meta.tasks import HeldOut


def random_numbers(tasks=8, rows=10, seed=0):
    rng = np.random.default_rng(seed)
    x = np.array([rng.permutation(np.linspace(0.02, 0.98, rows)) for _ in range(tasks)]).ravel()
    names = np.repeat(range(tasks), rows)
    return pd.DataFrame({"task": names, "x0": x, "value": rng.standard_normal(len(x))})


def corpus_of(frame, seed=0, **more):
    space = {"x0": bo.Float(0, 1)} | more
    history = bo.read_history(frame, space, direction="minimize", task="task")
    return Corpus(history, np.random.default_rng(seed))


def test_replicates_of_random_numbers_explain_next_to_nothing(learn):
    frame = pd.concat([random_numbers(tasks=30)] * 3)
    report = learn(frame, steps=400).report
    assert report.held_out == 7
    assert max(report.explained_before, report.explained_after) < 0.15


@pytest.mark.parametrize("kind", ["exact", "as measured", "steps of a curve"])
def test_replicates_are_all_shown_or_all_hidden(kind):
    frame = pd.concat(random_numbers().assign(epochs=epochs) for epochs in (1, 2, 3))
    frame["value"] += 0.01 * frame["epochs"]
    if kind == "as measured":
        frame["x0"] += 0.002 * frame["epochs"]
    if kind == "steps of a curve":
        corpus = corpus_of(frame, epochs=bo.Fidelity(1, 3))
    else:
        corpus = corpus_of(frame.drop(columns="epochs"))
    held = HeldOut.of(corpus.scaled("ranks").held_out, corpus.hidden)
    assert held.hidden.sum(axis=1).tolist() == [9, 9]
    for x, shown, hidden in zip(held.x[..., 0], held.shown, held.hidden, strict=True):
        assert np.abs(x[shown, None] - x[hidden]).min() > 0.1


def test_a_task_of_many_rows_at_few_settings_is_not_held_out():
    assert corpus_of(pd.concat([random_numbers(rows=2)] * 9)).held_out == []


@pytest.mark.filterwarnings("ignore:.*same run")
@pytest.mark.parametrize(
    "copied",
    [
        lambda frame: frame,
        lambda frame: frame.round(3),
        lambda frame: frame.groupby("task").head(7),
    ],
    ids=["whole", "rounded", "before it was resumed"],
)
def test_no_copy_of_a_held_out_task_is_trained_on(copied):
    frame = random_numbers()
    corpus = corpus_of(pd.concat([frame, copied(frame).assign(task=lambda f: f["task"] + 8)]))
    training = [len(task.y) > 0 for task in corpus.scaled("ranks").training]
    assert training[:8] == training[8:]
    assert (len(corpus.held_out), sum(training)) == (2, 12)


def test_tasks_that_share_a_grid_and_a_floor_are_no_copies():
    frame = random_numbers(rows=20)
    frame.loc[frame["x0"] < 0.7, "value"] = 0.0
    corpus = corpus_of(frame)
    assert sorted(corpus.withheld) == sorted(corpus.held_out)
    assert len(corpus.held_out) == 2


@pytest.mark.parametrize("seed", range(8))
def test_a_flat_guess_explains_nothing_whichever_rows_are_hidden(seed):
    corpus = corpus_of(random_numbers(tasks=4, rows=6, seed=seed), seed)
    (task,) = corpus.scaled("standard").held_out
    flat, exact = np.full((1, 6), task.y.mean()), task.y[None]
    assert explained_shares(corpus, "standard", flat, flat) == pytest.approx((0, 0), abs=1e-9)
    assert explained_shares(corpus, "standard", exact, exact) == pytest.approx((1, 1))
