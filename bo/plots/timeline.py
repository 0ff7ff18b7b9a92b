"""What is best, and is it still improving?"""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from bayeszoo.bo.constraints import Limit
from bayeszoo.bo.plots import canvas, fronts
from bayeszoo.bo.space import Floats
from bayeszoo.bo.space.digits import number_format
from bayeszoo.bo.trial import Recommendation, sign
from bayeszoo.bo.view import StudyView, origin_of


def progress(study: StudyView, *, ax: Axes | None = None) -> Axes:
    """Each result and the best so far. Failed, infeasible and off-scale trials are marked.

    With an "objective" site, it shows what the model expects of each trial, and its recommendation.
    With several objectives, it shows the hypervolume. For `study.only(name)` of a limited outcome
    or of the cost, it shows how often the limit was kept, or what was spent.

    Args:
        study: The study to show.
        ax: The axes to draw on.
    """
    ax = canvas.one_axes(ax)
    if len(study.objectives) > 1:
        return fronts.growth(study, ax)
    ended = ("complete", "failed", "stopped")
    trials = [t for t in study.trials if t.state in ended or (t.has_result and t.value is not None)]
    if not trials:
        return canvas.say(ax, "What is best?", "No results yet.")
    if study.has_objective_site and (advice := study.recommend()):
        return _inferred(study, advice, ax)
    numbers = np.array([trial.number for trial in trials], dtype=float)
    values = np.array([trial.value for trial in trials], dtype=float)
    is_objective = canvas.is_objective(study)
    judge = study if is_objective else origin_of(study)
    eligible = np.isin(numbers, [trial.number for trial in judge.eligible])
    objective = canvas.objective_of(study)
    factor, losses = sign(study.direction), np.where(eligible, objective.loss(values), np.nan)
    is_record = losses == np.fmin.accumulate(losses)
    latest = np.maximum.accumulate(np.where(is_record, np.arange(len(trials)), -1))
    best = np.where(latest >= 0, values[latest], np.nan)

    low, high = limits = canvas.padded(canvas.ordinary_range(study) or [0.0], share=0.12)
    visible = (low <= values) & (values <= high)
    is_cheap = np.array([not study.space.is_top(trial.params) for trial in trials])
    states = np.array([trial.state for trial in trials])
    kinds = {
        "result": (eligible, canvas.RESULT),
        "infeasible": ((states == "complete") & ~eligible & ~is_cheap, "w"),
        "lower fidelity": ((states == "complete") & is_cheap, "#56B4E9"),
        "pending": (states == "pending", canvas.PENDING),
    }
    for label, (rows, face) in kinds.items():
        if (shown := rows & visible).any():
            x, y = numbers[shown], values[shown]
            ax.plot(x, y, "o", ms=4, mec=canvas.RESULT, mfc=face, label=label)
    canvas.mark_off_scale(ax, numbers, values, limits)
    for state, mark, colour in (("failed", "x", canvas.BAD), ("stopped", "|", canvas.RESULT)):
        if len(x := numbers[states == state]):
            edge = np.full(len(x), high if factor > 0 else low)
            ax.plot(x, edge, mark, color=colour, clip_on=False, label=state)
    if eligible.any() and is_objective:
        line = np.clip(best, low, high)
        ax.plot(numbers, line, drawstyle="steps-post", color=canvas.BEST, lw=2, label="best so far")

    ax.set_ylabel(canvas.axis_label(study), parse_math=False)
    ax.set(
        xlabel="trial",
        ylim=limits,
        xlim=canvas.padded([numbers[0] - 0.5, numbers[-1] + 0.5], share=0.02),
    )
    canvas.draw_limit(ax, canvas.limit_of(study))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.legend(fontsize="small", loc="best")
    canvas.title(ax, _verdict(numbers, best) if is_objective else _account(study, values))
    return ax


def _inferred(study: StudyView, advice: Recommendation, ax: Axes) -> Axes:
    """37 of 200 does not compare with 40 of 900, so show what the model infers for each trial."""
    trials = study.eligible
    numbers = [trial.number for trial in trials]
    points = [{name: t.params[name] for name in study.space.active(t.params)} for t in trials]
    table = study.predict(points, noisy=False)
    ax.vlines(numbers, table["lower"], table["upper"], color=canvas.MODEL, alpha=0.3)
    ax.plot(
        numbers, table["mean"], "o", ms=4, color=canvas.MODEL, label="expected, with 95% interval"
    )
    ax.plot([advice.number or 0], [advice.mean], "*", ms=13, color=canvas.BEST, label="recommended")
    ax.set(xlabel="trial", ylabel=f"objective ({canvas.better(canvas.objective_of(study))})")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.legend(fontsize="small", loc="best")
    write = number_format((advice.lower, advice.upper), digits=3)
    expected = f"Expected: {write(advice.mean)} ({write(advice.lower)} to {write(advice.upper)})"
    canvas.title(ax, f"What is best? Trial {advice.number} is recommended\n{expected}")
    return ax


def _account(study: StudyView, values: Floats) -> str:
    """Of an outcome that is only limited or paid."""
    limit, values = canvas.limit_of(study), values[~np.isnan(values)]
    if limit == Limit():
        return f"What has it cost?\n{number_format()(values.sum())} in {len(values)} trials"
    kept = sum(limit.margin(value) <= 0 for value in values)
    return f"Is the limit kept?\n{kept} of {len(values)} results keep it"


def _verdict(numbers: Floats, best: Floats) -> str:
    if np.isnan(best[-1]):
        return "What is best?\nNo feasible result yet"
    value = number_format(best, digits=5)(best[-1])
    heading = f"What is best? {value}, in trial {numbers[np.argmax(best == best[-1])]:.0f}"
    recent = max(len(best) // 4, 3)
    if len(best) <= recent or np.isnan(before := best[-recent - 1]):
        return f"{heading}\nToo early to say whether it is levelling off"
    if before == best[-1]:
        return f"{heading}\nThe last {np.sum(best == before) - 1} trials did not improve it"
    return f"{heading}\nThe last {recent} trials improved it by {abs(before - best[-1]):.2g}"
