"""Model selection: settle each choice that the user left open, by the held-out tasks.

Below, u is the unexplained share: that of a held-out task's variance which is left on its hidden
rows. A "ratio" is the u of an alternative over that of the choice so far.
"""

from dataclasses import replace

from bayeszoo.bo.learning.attempts import Attempt, Trainer
from bayeszoo.bo.learning.corpus import Corpus
from bayeszoo.bo.learning.structure import learn_affinity
from bayeszoo.bo.learning.validation import unexplained_share
from bayeszoo.inference import TrainingSettings
from bayeszoo.inference.meta.calibration import Calibrated, with_little_noise
from bayeszoo.inference.meta.surfaces import fit_surfaces
from bayeszoo.models import Banner

# The scaling
PILOT_STEPS = (1_600, 8_000)  # short runs compare the scalings, and longer ones settle a close call
PILOT_UNEXPLAINED = 0.25  # the u that is assumed before the first of them
SHARED_RATIO = 0.5  # one scaling for all tasks must reach this ratio over ranks
SHARED_CLOSE_FIT = 0.01  # with a u below this, any ratio below 1 will do
SHARED_RETRY = 0.05  # if it loses with a u of at most this, the next pilot is run

# The length of training. Each is a whole run, since the learning rate has to fall to its end.
STEPS = (100, 400, 1_600, 8_000, 96_000)  # the lengths that are tried, outwards from the pilot's
LONGER_RATIO = 0.8  # a longer run must reach this ratio
FEW_HELD_OUT = 8  # with fewer held-out tasks than this, a gain may be luck
LONGER_RATIO_IF_FEW = 0.6  # so it must then reach this one
SHORTER_RATIO = 1.0  # a shorter run must reach this ratio

# A task vector's length is the larger of a short and a long one, each the least of its limits.
SHORT_VECTOR, TASKS_PER_SHORT_ENTRY = 6, 3
LONG_VECTOR, TASKS_PER_LONG_ENTRY, ROWS_PER_LONG_ENTRY = 12, 20, 4

# The settings of a run
EMBEDDING_NOISE = 0.6  # the noise on the task vectors is this times sqrt(u)
MOST_EMBEDDING_NOISE = 0.4
REGULARISER_BASE, REGULARISER_SLOPE = 1e-4, 0.08  # the regulariser's weight is base + slope * u
MOST_REGULARISER = 0.02
FOCUS = 0.7  # the focus on good rows
FOCUS_UNEXPLAINED = 0.01  # there is no focus unless u is below this
BLUR = 1.0
SHARP_BLUR = 0.3  # this smaller blur is tried before the longest run
SHARP_UNEXPLAINED = 0.1  # it is tried only if u is at most this
SHARP_RATIO = 0.6  # it is kept if it reaches this ratio

# The past tasks' own surfaces
SURFACE_UNEXPLAINED = 0.05  # they are tried if u is above this
SURFACE_RATIO = 1.25  # they are kept unless their ratio is above this, as an ensemble is safer

# An additive residual, with inherited groups
ADDITIVE_PARAMETERS = 3  # it is tried with at least this many parameters
ADDITIVE_ROWS_PER_PARAMETER = 3  # the median task needs more than so many rows for each
ADDITIVE_UNEXPLAINED = 0.4  # u must be above this
ADDITIVE_RATIO = 0.7  # it is kept if it reaches this ratio


def choose_architecture(corpus: Corpus, kind: str, given: TrainingSettings) -> TrainingSettings:
    """The settings, with what follows from the kind of model and from the history's size.

    Args:
        corpus: The tasks.
        kind: "banner" or "ablr".
        given: The user's settings.
    """
    if kind == "ablr":
        given = replace(given, latent_dim=0, head=True, residual=False, additive=False)
    elif given.latent_dim is None:
        given = replace(given, latent_dim=_latent_dim(corpus))
    return given if given.head else replace(given, blur=0.0)


def fill_settings(
    given: TrainingSettings, scaling: str, steps: int, unexplained: float
) -> TrainingSettings:
    """The settings for one training run.

    The more is unexplained, the more noise and regularisation the task vectors get. If nearly
    nothing is, the network's size limits the fit, so training favours each task's good rows.

    Args:
        given: From `choose_architecture`. What it sets is kept, but for the next two.
        scaling: The run's kind of scaling.
        steps: Its length.
        unexplained: The `unexplained_share` that is expected, from an earlier run.
    """
    noise = min(EMBEDDING_NOISE * unexplained**0.5, MOST_EMBEDDING_NOISE)
    weight = REGULARISER_BASE + REGULARISER_SLOPE * unexplained
    focus = FOCUS if unexplained < FOCUS_UNEXPLAINED else 0.0
    return replace(
        given,
        scaling=scaling,
        steps=steps,
        embedding_noise=_unless_given(given.embedding_noise, noise),
        regulariser=_unless_given(given.regulariser, min(weight, MOST_REGULARISER)),
        blur=_unless_given(given.blur, BLUR),
        focus=_unless_given(given.focus, focus),
    )


def choose_network(trainer: Trainer, given: TrainingSettings) -> Attempt:
    """Choose the scaling; then train for longer or for shorter, while that helps.

    Args:
        trainer: Makes the attempts.
        given: From `choose_architecture`.
    """
    pilot = _choose_scaling(trainer, given)
    if given.steps:
        settings = fill_settings(given, pilot.scaling, given.steps, pilot.unexplained)
        return pilot if settings == pilot.settings else trainer.attempt(settings)
    start = pilot.settings.steps or 0
    longer, shorter = [n for n in STEPS if n > start], [n for n in reversed(STEPS) if n < start]
    searches = [(longer, LONGER_RATIO), (shorter, SHORTER_RATIO)]
    if len(trainer.corpus.held_out) < FEW_HELD_OUT:  # few tasks overfit soon, so start cheaply
        searches = [(shorter, SHORTER_RATIO), (longer, LONGER_RATIO_IF_FEW)]
    for lengths, ratio in searches:
        if (best := _try_lengths(trainer, given, pilot, lengths, ratio)).settings.steps != start:
            break
    return best


def choose_residual(
    trainer: Trainer, given: TrainingSettings, attempt: Attempt
) -> tuple[Attempt, Calibrated]:
    """Calibrate the model, with an additive residual if that has much to do and is clearly better.

    Args:
        trainer: Makes the attempts.
        given: From `choose_architecture`.
        attempt: From `choose_network`.

    Returns:
        The attempt that is used, which is a new one for an additive residual, and its model.
    """
    corpus, plain = trainer.corpus, trainer.calibrated(attempt)
    promising = (
        given.residual
        and corpus.num_parameters >= ADDITIVE_PARAMETERS
        and corpus.median_rows > ADDITIVE_ROWS_PER_PARAMETER * corpus.num_parameters
        and attempt.unexplained > ADDITIVE_UNEXPLAINED
    )
    if not (promising if given.additive is None else given.additive):
        return attempt, plain
    scaling = given.scaling or "standard"  # the ranks of a sum are not a sum
    tasks = [task for task in corpus.scaled(scaling).training if len(task.y)]
    affinity, partition = learn_affinity(tasks, corpus.space, trainer.rng)
    if partition.max() == 0 and not given.additive:
        return attempt, plain
    rescaled = trainer.attempt(replace(attempt.settings, scaling=scaling))
    additive = trainer.calibrated(rescaled, partition)
    plain_left = unexplained_share(corpus, attempt.scaling, plain.predictions, comparable=True)
    left = unexplained_share(corpus, scaling, additive.predictions, comparable=True)
    if given.additive or left < ADDITIVE_RATIO * plain_left:
        return rescaled, additive._replace(model=replace(additive.model, affinity=affinity))
    return attempt, plain


def choose_surfaces(trainer: Trainer, attempt: Attempt, alone: Calibrated) -> Calibrated:
    """Join the past tasks' own surfaces to a network that leaves much unexplained.

    Args:
        trainer: Makes the attempts.
        attempt: From `choose_residual`.
        alone: Its model.
    """
    corpus, kind = trainer.corpus, attempt.scaling
    if not takes_surfaces(alone.model) or attempt.unexplained < SURFACE_UNEXPLAINED:
        return alone
    tasks = corpus.scaled(kind).training
    past = fit_surfaces(tasks, corpus.columns, trainer.rng, own_level=alone.model.own_level)
    joined = trainer.calibrated(attempt, past=past)
    left, before = (unexplained_share(corpus, kind, c.predictions) for c in (joined, alone))
    if left > SURFACE_RATIO * before:
        return alone
    return joined._replace(model=with_little_noise(joined.model))


def takes_surfaces(model: Banner) -> bool:
    """The siblings that lack a part stay as they were published."""
    return model.head and model.residual and model.affinity is None


def _choose_scaling(trainer: Trainer, given: TrainingSettings) -> Attempt:
    """A short run under the better scaling: one that all tasks share, or each task's own ranks."""
    can_drift = given.residual  # and so recovers if a new task has another level after all
    kinds = ["shared"] if can_drift and trainer.corpus.shares_units else ["ranks", "shared"]
    kinds = [given.scaling] if given.scaling else kinds
    left = PILOT_UNEXPLAINED
    for length in PILOT_STEPS:
        steps = min(given.steps or length, length)
        tried = [trainer.attempt(fill_settings(given, kind, steps, left)) for kind in kinds]
        own, shared = tried[0], tried[-1]
        left = shared.unexplained
        # Past tasks may share units by luck, and a new one not. Sharing must win clearly,
        # or else fit so closely that it cannot be luck.
        ratio = 1.0 if left < SHARED_CLOSE_FIT else SHARED_RATIO
        if left < ratio * own.comparable:
            return shared
        if left > SHARED_RETRY or own is shared or steps < length:
            break
    return own


def _try_lengths(
    trainer: Trainer, given: TrainingSettings, best: Attempt, lengths: list[int], ratio: float
) -> Attempt:
    """Try the lengths in turn, while each cuts the unexplained share to below that ratio."""
    for steps in lengths:
        if steps == STEPS[-1] and given.blur is None:
            best = _choose_blur(trainer, best)
        settings = fill_settings(given, best.scaling, steps, best.unexplained)
        attempt = trainer.attempt(replace(settings, blur=best.settings.blur))
        if attempt.unexplained >= ratio * best.unexplained:
            break
        best = attempt
    return best


def _choose_blur(trainer: Trainer, best: Attempt) -> Attempt:
    """Try less blur, which suits tasks that differ in ways that are far from linear."""
    if not best.settings.latent_dim or best.unexplained > SHARP_UNEXPLAINED:
        return best
    sharper = trainer.attempt(replace(best.settings, blur=SHARP_BLUR))
    return best if sharper.unexplained > SHARP_RATIO * best.unexplained else sharper


def _latent_dim(corpus: Corpus) -> int:
    """The length of a task vector.

    A vector needs several rows for each entry to pin it down, and the vectors can look like draws
    from the prior only if there are many more of them than entries.
    """
    tasks, rows = corpus.num_tasks, int(corpus.median_rows)
    short = min(SHORT_VECTOR, tasks // TASKS_PER_SHORT_ENTRY)
    long = min(LONG_VECTOR, tasks // TASKS_PER_LONG_ENTRY, rows // ROWS_PER_LONG_ENTRY)
    return max(1, short, long)


def _unless_given(given: float | None, chosen: float) -> float:
    return chosen if given is None else given
