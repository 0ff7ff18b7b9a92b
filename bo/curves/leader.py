"""Whether a run has really fallen behind the best run, given how noisy a single reading is."""

from collections.abc import Sequence

import numpy as np

from bayeszoo.bo.space import Floats

# A gap counts from so many standard deviations of its noise.
_DEVIATIONS = 2.5
# A gap is a tie if it is below this share of what the best run still gained from that step on.
_TIE = 0.05
# Until a finished run has learned anything, a gap is a tie if it is below this share of the loss.
_AT_CHANCE = 0.02
# Normal noise lies this many standard deviations from a running median of three, on average.
_MEDIAN_RESIDUAL = 0.564
# The noise near the start of a curve is measured on at least so many readings.
_LEAST_READINGS = 4


class Leader:
    """The best run's curve, and the noise of the readings.

    Args:
        curves: The steps and the losses of each finished run.
        best: Which of them has the best result.
    """

    def __init__(self, curves: Sequence[tuple[Floats, Floats]], best: int) -> None:
        self._steps, self._losses = curves[best]
        self._noises = [_noise_so_far(losses) for _, losses in curves if len(losses) > 2]
        gains = [np.median(losses[:2]) - np.median(losses[-2:]) for _, losses in curves]
        has_learned = max(gains) > _DEVIATIONS * self._noise(0)
        self._at_chance = 0 if has_learned else _AT_CHANCE * abs(self._losses[-1])

    def is_ahead_of(self, steps: Floats, losses: Floats, since: float) -> bool:
        """Whether that run trails by more than a tie, even without its worst recent reading.

        The recent readings are those after the step `since`, or else the last two.
        """
        count = max(int(np.sum(steps > since)), 2)
        own = np.interp(steps[-count:], self._steps, self._losses)
        gaps = np.sort(losses[-count:] - own)
        gap = np.mean(gaps[:-1]) if len(gaps) > 1 else gaps[0]
        noise = self._noise(len(steps)) * np.sqrt(2 / len(gaps))
        to_gain = own[-1] - self._losses[-1]
        return bool(gap > max(_DEVIATIONS * noise, _TIE * to_gain, self._at_chance))

    def may_be_caught(self, steps: Floats, losses: Floats, end: float) -> bool:
        """Whether that run would beat the best by the step `end`, if it slows as it has so far.

        This goes by the run's own curve, since no slow starter may have finished yet. It fits an
        exponential to the two halves of the last two thirds.
        """
        places = np.linspace(max(steps[0], steps[-1] / 3), steps[-1], 3)
        levels = np.interp(places, steps, without_spikes(losses))
        before, after = -np.diff(levels)
        if (gain := after - _DEVIATIONS * self._noise(len(steps))) <= 0:
            return False
        ratio, spans = after / max(before, after), (end - steps[-1]) / (places[1] - places[0])
        repeats = spans if np.isclose(ratio, 1) else ratio * (1 - ratio**spans) / (1 - ratio)
        return bool(levels[-1] - gain * repeats < self._losses[-1])

    def _noise(self, readings: int) -> float:
        """In a typical run: over its first so many readings, or over all if that is more."""
        if not self._noises:
            return 0.0
        readings = max(readings, _LEAST_READINGS)
        return float(np.median([max(each[:readings][-1], each[-1]) for each in self._noises]))


def without_spikes(losses: Floats) -> Floats:
    """A reading that is worse than both of its neighbours is cut down to the worse of those."""
    if len(losses) < 2:
        return losses
    before = np.append(np.inf, losses[:-1])  # the first reading of a falling curve is no spike
    after = np.append(losses[1:], -np.inf)
    return np.asarray(np.minimum(losses, np.maximum(before, after)))


def _noise_so_far(losses: Floats) -> Floats:
    """The standard deviation up to each reading. A curve that never turns has none."""
    medians = np.median([losses[:-2], losses[1:-1], losses[2:]], axis=0)
    residuals = np.abs(losses[1:-1] - medians) / _MEDIAN_RESIDUAL
    return np.asarray(np.cumsum(residuals) / np.arange(1, len(residuals) + 1))
