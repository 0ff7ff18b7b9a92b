"""Learn a model from a history: select its settings, train it, and report how much it helps."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import jax
import numpy as np

from bayeszoo.bo.learning import selection
from bayeszoo.bo.learning.attempts import Attempt, Trainer
from bayeszoo.bo.learning.corpus import Corpus
from bayeszoo.bo.learning.history import History
from bayeszoo.bo.learning.model import LearnedModel
from bayeszoo.bo.learning.report import LearningReport
from bayeszoo.bo.learning.several import LearnedModels
from bayeszoo.bo.learning.validation import explained_shares, first_pick
from bayeszoo.bo.learning.verdict import verdict
from bayeszoo.bo.space import Floats
from bayeszoo.bo.trial import UNNAMED
from bayeszoo.inference import TrainingSettings
from bayeszoo.inference.meta.calibration import cautious_model
from bayeszoo.inference.meta.surfaces import fit_surfaces
from bayeszoo.inference.meta.tasks import ScaledTask
from bayeszoo.inference.meta.training import Weights, train
from bayeszoo.inference.runtime.numerics import numerics
from bayeszoo.inference.runtime.progress import progress
from bayeszoo.models import Banner

STAGES = 5  # the tasks, the network, the residual, the surfaces, and the last run
_BAR = "{desc} |{bar}| {n}/{total} stages [{elapsed}]"

NO_RETRAINING_FROM = 100  # from this many tasks on, no last run adds the held-out ones

# With no task to hold out, these stand in for what `selection` would find.
UNVALIDATED_SCALING = "ranks"
UNVALIDATED_STEPS = 400
UNVALIDATED_UNEXPLAINED = 1.0


def learn(
    history: History,
    *,
    kind: str = "banner",
    seed: int = 0,
    settings: TrainingSettings | None = None,
) -> LearnedModel | LearnedModels:
    """A model that knows what the past tasks had in common. Print its `report`.

    For a history of several objectives, or of one with a target, it is a dictionary of such models,
    which knows the objectives and has the same `report`, `space` and `save`.

    Args:
        history: From `read_history`.
        kind: "banner", or "ablr" for shared features and a linear head alone.
        seed: The same seed, history and settings give the same model.
        settings: An `inference.TrainingSettings`; the defaults need no tuning.
    """
    if kind not in ("banner", "ablr"):
        raise ValueError(f"The kind must be 'banner' or 'ablr', but it is {kind!r}.")
    wanted = list(history.objectives.values()) if isinstance(history, History) else []
    if len(wanted) > 1 or any(each.target is not None for each in wanted):
        models = {n: _learn(history.only(n), kind, seed, settings) for n in history.objectives}
        objectives = {name: replace(each, model=None) for name, each in history.objectives.items()}
        return LearnedModels(models, objectives)
    return _learn(history, kind, seed, settings)


def _learn(
    history: History, kind: str, seed: int, settings: TrainingSettings | None
) -> LearnedModel:
    with numerics(), progress("Learning", STAGES, bar_format=_BAR) as bar:
        rng = np.random.default_rng(seed)
        corpus = Corpus(history, rng)
        given = selection.choose_architecture(corpus, kind, settings or TrainingSettings())
        bar.update()
        if corpus.held_out:
            banner, used, embeddings, report = _fit_validated(corpus, given, rng, bar.update)
        else:
            banner, used, embeddings, report = _fit_unvalidated(corpus, given, rng)

    if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves((banner.network, embeddings))):
        raise FloatingPointError("Training diverged. Lower the learning rate.")
    used = replace(used, additive=banner.affinity is not None)
    report = replace(
        report, notes=(*corpus.notes, _describe(used, banner)), outcome=history.outcome
    )
    scaling = corpus.scaled(used.scaling).scaling
    ((name, objective),) = history.objectives.items()
    return LearnedModel(
        surrogate=banner,
        space=corpus.space,
        direction=history.direction,
        scaling=scaling,
        settings=used,
        embeddings=embeddings,
        report=report,
        unseen=corpus.unseen,
        bounds=objective.bounds,
        objective=None if name == UNNAMED else name,
        covered=np.quantile(np.vstack(corpus.x), [0, 1], axis=0),
    )


def _fit_validated(
    corpus: Corpus,
    given: TrainingSettings,
    rng: np.random.Generator,
    advance: Callable[[], object],
) -> tuple[Banner, TrainingSettings, Floats, LearningReport]:
    """Let the held-out tasks choose; then train on them too, unless tasks are plentiful."""
    trainer = Trainer(corpus, rng)
    attempt = selection.choose_network(trainer, given)
    advance()
    attempt, alone = selection.choose_residual(trainer, given, attempt)
    advance()
    banner, predictions = selection.choose_surfaces(trainer, attempt, alone)
    advance()
    if corpus.num_tasks < NO_RETRAINING_FROM:
        tasks = corpus.scaled(attempt.scaling).tasks
        weights = train(tasks, attempt.settings, rng)
        if banner.past is not None:
            banner = _with_surfaces(banner, tasks, corpus, rng)
    else:
        network, embeddings = attempt.weights
        weights = Weights(network, np.delete(embeddings, sorted(corpus.withheld), axis=0))
    banner, report = (
        replace(banner, network=weights.network),
        _measure(corpus, attempt, predictions),
    )
    advance()
    return banner, attempt.settings, np.asarray(weights.embeddings), report


def _fit_unvalidated(
    corpus: Corpus, given: TrainingSettings, rng: np.random.Generator
) -> tuple[Banner, TrainingSettings, Floats, LearningReport]:
    """With no task to hold out: one short run, and cautious scales."""
    scaling, steps = given.scaling or UNVALIDATED_SCALING, given.steps
    settings = selection.fill_settings(
        given, scaling, steps or UNVALIDATED_STEPS, UNVALIDATED_UNEXPLAINED
    )
    tasks = corpus.scaled(scaling).tasks
    network, embeddings = train(tasks, settings, rng)
    banner = cautious_model(network, settings, corpus.num_parameters)
    if selection.takes_surfaces(banner):
        banner = _with_surfaces(banner, tasks, corpus, rng)
    report = LearningReport(
        corpus.num_tasks, 0, None, None, None, notes=(), verdict=verdict(corpus)
    )
    return banner, settings, np.asarray(embeddings), report


def _with_surfaces(
    banner: Banner, tasks: Sequence[ScaledTask], corpus: Corpus, rng: np.random.Generator
) -> Banner:
    return replace(
        banner, past=fit_surfaces(tasks, corpus.columns, rng, own_level=banner.own_level)
    )


def _measure(corpus: Corpus, attempt: Attempt, predictions: Floats) -> LearningReport:
    """The report's figures, from the predictions before and after a task's shown rows."""
    before, after = explained_shares(corpus, attempt.scaling, attempt.before, predictions)
    return LearningReport(
        tasks=corpus.num_tasks,
        held_out=len(corpus.held_out),
        first_pick=first_pick(corpus, attempt.before),
        explained_before=before,
        explained_after=after,
        notes=(),
        verdict=verdict(corpus, attempt.scaling, predictions),
    )


def _describe(settings: TrainingSettings, banner: Banner) -> str:
    shared = settings.scaling == "shared"
    scaling = "Tasks share one scale" if shared else "Each task has its own scale"
    note = f"{scaling}; training took {settings.steps:,} steps."
    if settings.additive:
        note += " A new task inherits which parameters interact."
    if banner.past is not None:
        note += " A GP of each past task helps the network."
    return note
