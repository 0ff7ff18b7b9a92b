"""Whether a learned model is worth using, in plain words.

A history can help in two ways. Its tasks may agree on which points are good, which helps from the
first trial. Or they may differ in a few ways that a new task's first results reveal. Either must
hold across tasks by more than chance, as the rows of one task are not independent evidence.
"""

import numpy as np
from scipy import stats

from bayeszoo.bo.learning.corpus import Corpus
from bayeszoo.bo.learning.splits import LEAST_HELD_OUT_ROWS
from bayeszoo.bo.learning.validation import error_ratios
from bayeszoo.bo.space import Floats
from bayeszoo.inference.meta.pooling import predict_from_others

USEFUL_CORRELATION = 0.2  # tasks agree if their mean rank correlation is above this
USEFUL_RATIO = 0.7  # the model predicts better if its error, over that with no history, is below
CONFIDENCE = 0.95  # of the one-sided t test across tasks


def verdict(corpus: Corpus, kind: str = "ranks", predictions: Floats | None = None) -> str:
    """The answer, and the evidence for it.

    Args:
        corpus: The tasks.
        kind: The scaling that the predictions were made under.
        predictions: Those of the held-out tasks from their shown rows, if any is held out.
    """
    correlations = _correlations(corpus)
    if len(correlations) < 2:
        return "Whether it is worth using cannot be told from so few results."
    evidence = (
        f"The other tasks rank a task's rows better than chance for {np.sum(correlations > 0)} of "
        f"the {len(correlations)} that were checked (rank correlation {correlations.mean():.2f})."
    )
    is_useful = bool(correlations.mean() > USEFUL_CORRELATION)
    # Two tasks give one correlation twice over, which shows nothing of how it varies.
    is_sure = is_useful and len(correlations) > 2 and _is_beyond_chance(correlations)
    if predictions is not None:
        logs = np.log(error_ratios(corpus, kind, predictions))
        ratio = np.exp(logs.mean())
        if ratio < USEFUL_RATIO:
            is_useful, is_sure = True, is_sure or _is_beyond_chance(-logs)
        evidence += (
            " After some of a held-out task's results, its squared error is "
            f"{f'{ratio:.0%}' if ratio >= 0.01 else 'under 1%'} of that with no history."
        )
    if is_sure:
        return f"It is worth using.\n{evidence}"
    if is_useful:
        return f"It may be worth using, but these tasks are too few to rule out luck.\n{evidence}"
    return f"Nothing shows that it is worth using: expect what the default gives.\n{evidence}"


def _correlations(corpus: Corpus) -> Floats:
    """Spearman's, between a task's results and what the other tasks predict of them."""
    tasks = [task for k, task in enumerate(corpus.ranked) if k not in corpus.copies]
    tasks = [task for task in tasks if len(task.y) >= LEAST_HELD_OUT_ROWS]
    if len(tasks) < 2:
        return np.zeros(0)
    found = []
    for predicted, true in predict_from_others(tasks, corpus.kernel):
        predicted = predicted.round(9)  # what is left of a flat prediction follows the results
        varies = np.ptp(predicted) > 0 and np.ptp(true) > 0
        found.append(stats.spearmanr(predicted, true).statistic if varies else 0.0)
    return np.array(found)


def _is_beyond_chance(gains: Floats) -> bool:
    """Each task also helps to predict the others, which doubles the variance of the mean."""
    if (count := len(gains)) < 2:
        return False
    error = np.sqrt(2 * gains.var(ddof=1) / count)
    return bool(gains.mean() > stats.t.ppf(CONFIDENCE, count - 1) * error)
