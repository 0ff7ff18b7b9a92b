"""Learn a model from a history, leaving every open choice to held-out tasks."""

from dataclasses import replace
from typing import Any, NamedTuple

import jax
import numpy as np
from tqdm import tqdm

from bayeszoo.bo.learning.corpus import Corpus
from bayeszoo.bo.learning.model import LearnedModel, LearningReport
from bayeszoo.bo.learning.structure import learn_affinity
from bayeszoo.bo.learning.training import Trained, train
from bayeszoo.bo.learning.validation import adapt, calibrate, cautious_scales
from bayeszoo.bo.space import Floats
from bayeszoo.bo.tables import History
from bayeszoo.inference.runtime import numerics
from bayeszoo.inference.training_settings import TrainingSettings
from bayeszoo.models import Banner

# Each length is a whole run, as the learning rate must fall before a network shows its worth.
_LENGTHS = (100, 400, 1_600, 8_000, 96_000)
_PILOTS = (1_600, 8_000)  # for choosing the scaling; the second settles a close call
_PLENTY = 100  # with this many tasks, the held-out ones are not worth a second run


def learn(
    history: History,
    *,
    kind: str = "banner",
    seed: int = 0,
    settings: TrainingSettings | None = None,
) -> LearnedModel:
    """A model that knows what the past tasks had in common. Print its `report`.

    Args:
        history: From `read_history`.
        kind: "banner", or "ablr" for shared features and a linear head alone.
        settings: An `inference.TrainingSettings`; the defaults need no tuning.
    """
    with numerics(), tqdm(desc="Learning", unit=" steps", disable=None, leave=False) as bar:
        return Learner(history, kind, seed, settings or TrainingSettings(), bar).run()


class _Attempt(NamedTuple):
    """One network, and how it does on the held-out tasks."""

    settings: TrainingSettings
    trained: Trained
    z: Any
    before: Any  # predictions
    error: float  # the root mean square of what is left, in scaled units
    unexplained: float
    fair: float  # the same, to compare with another scaling


class Learner:
    """One call of `learn`."""

    def __init__(
        self, history: History, kind: str, seed: int, settings: TrainingSettings, bar: Any
    ) -> None:
        if not isinstance(history, History):
            raise TypeError(f"learn takes what read_history returns, not {type(history).__name__}.")
        if kind not in ("banner", "ablr"):
            raise ValueError(f"The kind must be 'banner' or 'ablr', but it is {kind!r}.")
        self.history, self.bar, self.rng = history, bar, np.random.default_rng(seed)
        self.corpus = Corpus(history, self.rng)
        if kind == "ablr":
            settings = replace(settings, latent_dim=0, head=True, residual=False, additive=False)
        elif settings.latent_dim is None:
            settings = replace(settings, latent_dim=_latent_dim(self.corpus))
        self.given = settings if settings.head else replace(settings, blur=0.0)

    def run(self) -> LearnedModel:
        corpus = self.corpus
        figures: list[Any] = [None] * 3
        if corpus.held_out:
            attempt = self.best_attempt()
            attempt, model, after = self._with_groups(attempt, *self.calibrated(attempt))
            settings, trained = attempt.settings, attempt.trained
            scaled = corpus.scaled(settings.scaling)
            before = corpus.unexplained(scaled, attempt.before, any_level=True)
            left = corpus.unexplained(scaled, after)
            figures = [corpus.first_pick(attempt.before), max(1 - before, 0), max(1 - left, 0)]
        else:
            settings = self._filled(self.given.scaling or "ranks", _LENGTHS[1], 1.0)
        scaled = corpus.scaled(settings.scaling)
        if len(corpus.x) < _PLENTY or not corpus.held_out:
            trained = train(scaled.everything, settings, self.rng, self.bar.update)
            embeddings = trained.embeddings
        else:
            embeddings = np.delete(trained.embeddings, corpus.held_out, axis=0)
        if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(trained)):
            raise FloatingPointError("Training diverged. Lower the learning rate.")
        if corpus.held_out:
            model = replace(model, network=trained.network)
        else:
            model = self._uncalibrated(trained, settings)

        settings = replace(settings, additive=model.affinity is not None)
        notes = (*corpus.notes, _describe(settings))
        report = LearningReport(len(corpus.x), len(corpus.held_out), *figures, notes)  # type: ignore[call-arg]
        space, direction = self.history.space, self.history.direction
        return LearnedModel(model, space, direction, scaled.scaling, settings, embeddings, report)

    def best_attempt(self) -> _Attempt:
        """Choose the scaling; then train for longer, or else shorter, while that helps."""
        best = self._pilot()
        scaling, pilot = str(best.settings.scaling), best.settings.steps or 0
        if self.given.steps:
            settings = self._filled(scaling, self.given.steps, best.unexplained)
            return best if settings == best.settings else self.attempt(settings)
        longer, shorter = [n for n in _LENGTHS if n > pilot], [n for n in _LENGTHS if n < pilot]
        # With few held-out tasks a small gain may be luck, and overfitting costs more.
        clearly = 0.8 if len(self.corpus.held_out) >= 8 else 0.6
        for lengths, margin in ((longer, clearly), (shorter[::-1], 1.0)):
            for steps in lengths:
                if steps == _LENGTHS[-1]:
                    best = self._sharpened(best)
                attempt = self.attempt(self._filled(scaling, steps, best.unexplained))
                if attempt.unexplained >= margin * best.unexplained:
                    break
                best = attempt
            if best.settings.steps != pilot:
                break
        return best

    def _pilot(self) -> _Attempt:
        """A short run under the better scaling."""
        kinds = [self.given.scaling] if self.given.scaling else ["ranks", "shared"]
        left = 0.25
        for length in _PILOTS:
            steps = min(self.given.steps or length, length)
            tried = [self.attempt(self._filled(kind, steps, left)) for kind in kinds]
            own, shared = tried[0], tried[-1]
            left = shared.unexplained
            # Past tasks may share units by luck, and a new one not. Sharing must win clearly,
            # or else fit so closely that it cannot be luck.
            if left < (1.0 if left < 0.01 else 0.5) * own.fair:
                return shared
            if left > 0.05 or own is shared or steps < length:
                break
        return own

    def _sharpened(self, best: _Attempt) -> _Attempt:
        """Use less blur from now on, if tasks differ in ways that are far from linear."""
        if self.given.blur is not None or not self.given.latent_dim or best.unexplained > 0.1:
            return best
        sharper = self.attempt(replace(best.settings, blur=0.3))
        if sharper.unexplained > 0.6 * best.unexplained:
            return best
        self.given = replace(self.given, blur=0.3)
        return sharper

    def _filled(self, scaling: str, steps: int, unexplained: float) -> TrainingSettings:
        """The less a vector can explain, the more it is shaken and held to the prior."""
        defaults: dict[str, Any] = {
            "embedding_noise": min(0.6 * unexplained**0.5, 0.4),
            "regulariser": min(1e-4 + 0.08 * unexplained, 0.02),
            "blur": 1.0,
            # Where the network's size is the limit, and not noise, spend it on the good rows.
            "focus": 0.7 if unexplained < 0.01 else 0.0,
        }
        chosen = {name: v for name, v in defaults.items() if getattr(self.given, name) is None}
        return replace(self.given, scaling=scaling, steps=steps, **chosen)

    def attempt(self, settings: TrainingSettings, share: float = 1.0) -> _Attempt:
        """Train on that share of the tasks that are not held out."""
        scaled = self.corpus.scaled(settings.scaling)
        tasks, held_out = list(scaled.training), self.corpus.held_out
        used = np.setdiff1d(np.arange(len(tasks)), held_out)
        for index in np.random.default_rng(0).permutation(used)[max(int(share * len(used)), 2) :]:
            tasks[index] = (tasks[index][0][:0], tasks[index][1][:0])
        trained = train(tasks, settings, self.rng, self.bar.update)
        # The same for every attempt, so that they differ by merit alone.
        noise = np.random.default_rng(0).standard_normal((len(held_out), settings.latent_dim or 0))
        z, before, after = jax.device_get(adapt(trained.network, scaled.held, noise))
        left = (self.corpus.unexplained(scaled, after, fair=fair) for fair in (False, True))
        assert scaled.held is not None
        errors = np.nan_to_num(after - scaled.held.data.y, nan=1.0)[scaled.held.hidden]
        return _Attempt(settings, trained, z, before, float(np.sqrt(np.mean(errors**2))), *left)

    def _uncalibrated(self, trained: Trained, settings: TrainingSettings) -> Banner:
        return Banner(
            trained.network,
            cautious_scales(max(self.corpus.columns) + 1),
            head=settings.head,
            residual=settings.residual,
            own_level=settings.scaling != "shared",
        )

    def calibrated(
        self, attempt: _Attempt, partition: Any = None, *, blind: bool = False
    ) -> tuple[Banner, Floats]:
        """The model with its scales fitted, and its predictions for the held-out tasks.

        If `blind`, the fit does not see the hidden rows.
        """
        scaled = self.corpus.scaled(attempt.settings.scaling)
        assert scaled.held is not None
        model = self._uncalibrated(attempt.trained, attempt.settings)
        held = scaled.held.without_hidden() if blind else scaled.held
        return calibrate(model, held, attempt.z, attempt.error, self.corpus.columns, partition)

    def _with_groups(
        self, attempt: _Attempt, model: Banner, after: Floats
    ) -> tuple[_Attempt, Banner, Floats]:
        """Make the residual additive, if it has much to do and does that clearly better."""
        given, corpus = self.given, self.corpus
        count = max(corpus.columns) + 1
        rows = np.median([len(losses) for losses in corpus.losses])
        promising = given.residual and count > 2 and rows > 3 * count and attempt.unexplained > 0.4
        if not (promising if given.additive is None else given.additive):
            return attempt, model, after
        scaling = given.scaling or "standard"  # ranks would bend a sum out of shape
        tasks = [task for task in corpus.scaled(scaling).training if len(task[1])]
        affinity, partition = learn_affinity(tasks, corpus.columns, self.rng)
        other = self.attempt(replace(attempt.settings, scaling=scaling))
        joined, joined_after = self.calibrated(other, partition)
        left = corpus.unexplained(corpus.scaled(attempt.settings.scaling), after, fair=True)
        joined_left = corpus.unexplained(corpus.scaled(scaling), joined_after, fair=True)
        if given.additive or (partition.max() > 0 and joined_left < 0.7 * left):
            return other, replace(joined, affinity=affinity), joined_after
        return attempt, model, after


def _describe(settings: TrainingSettings) -> str:
    scaling = (
        "Tasks share one scale" if settings.scaling == "shared" else "Each task has its own scale"
    )
    groups = " A new task inherits which parameters interact." * bool(settings.additive)
    return f"{scaling}; training took {settings.steps:,} steps.{groups}"


def _latent_dim(corpus: Corpus) -> int:
    """A vector needs several rows for each entry to pin it down, and the vectors can look like
    draws from the prior only if there are many more of them than entries."""
    tasks, rows = len(corpus.x), int(np.median([len(losses) for losses in corpus.losses]))
    return max(1, min(tasks // 3, 6), min(tasks // 20, rows // 4, 12))
