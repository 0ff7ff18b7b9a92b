"""The next trials: those that are queued, and then the driver's suggestions."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from bayeszoo.bo.acquisition.belief import Acquisition
from bayeszoo.bo.driver.suggest import suggest, warn_once
from bayeszoo.bo.limits import MAX_TRIALS, check_limit
from bayeszoo.bo.search.region import RETRIES, Region
from bayeszoo.bo.settings import Model, whole_number
from bayeszoo.bo.space import SpaceExhausted
from bayeszoo.bo.storage import chains
from bayeszoo.bo.study.recording import Recorder, Transaction
from bayeszoo.bo.trial import Trial


@dataclass(frozen=True)
class Asker:
    """Starts trials.

    Attributes:
        recorder: Writes them.
        models: By objective.
        said: The warnings that have been given.
        fixed: The names of the parameters that the user gives, which each trial records.
        acquisition: In place of the study's.
    """

    recorder: Recorder
    models: Mapping[str, Model]
    said: set[str]
    fixed: tuple[str, ...]
    acquisition: str | Acquisition | None

    def one(self, region: Region) -> Trial:
        """The first queued trial that suits the region, made whole; or else a new one."""
        ledger, attempt = self.recorder.ledger, 0
        while True:
            with self.recorder.transaction() as writer:
                queued, wanted = self._next_queued(writer, region)
                if queued and wanted is None:
                    row = region.row_of(queued.params)
                    return writer.start(replace(queued, candidate=row, fixed=self.fixed))
                known = list(writer.trials)
            number = queued.number if queued else len(known)
            check_limit(number + 1, MAX_TRIALS, "trials")
            # Outside the file's lock, so another worker may add a trial meanwhile.
            warm = chains.unpack(ledger.attachment("chains"))
            try:
                found = suggest(
                    self.models, wanted or region, known, warm, number, self.acquisition
                )
            except SpaceExhausted as error:
                if queued is None:
                    raise
                with self.recorder.transaction() as writer:
                    if writer.find(number).state == "queued":
                        writer.end(number, "dropped", f"Queued, but: {error}")
                continue
            warn_once(found.remarks, self.said, stacklevel=4)
            with self.recorder.transaction() as writer:
                news, patient = writer.trials[len(known) :], attempt < RETRIES
                is_new = not news or (not patient and region.is_apart(found.params, news))
                if is_new and (queued is None or writer.find(number).state == "queued"):
                    writer.attachments["chains"] = chains.pack(found.chains)
                    number = number if queued else len(writer.trials)
                    trial = Trial(number, found.params, candidate=found.candidate, note=found.note)
                    return writer.start(replace(trial, fixed=self.fixed, designed=found.designed))
            attempt += 1

    def batch(self, region: Region, count: int, shared: Sequence[str]) -> list[Trial]:
        """`count` trials that have the first one's values of `shared`; fewer if none is left."""
        started = sum(trial.state != "queued" for trial in self.recorder.ledger.trials())
        check_limit(started + whole_number(count, "count", 1), MAX_TRIALS, "trials")
        shared = region.space.known([shared] if isinstance(shared, str) else shared)
        region.space.check_shares_parents(shared, [*shared, *region.fixed])
        batch = [self.one(region.sharing(shared, count))]
        first = batch[0].params
        common = {name: first[name] for name in shared if name in first}
        try:
            region = region.fixing(common)
        except ValueError:  # a queued point may lie where no other can follow it
            pass
        else:
            with suppress(SpaceExhausted):
                while len(batch) < count:
                    batch.append(self.one(region))
        if common and len(batch) < count:
            remark = f"The batch has {len(batch)} of {count} trials: no other point has {common}."
            warnings.warn(remark, stacklevel=3)
        return batch

    def _next_queued(
        self, writer: Transaction, region: Region
    ) -> tuple[Trial | None, Region | None]:
        """A queued trial and, unless it is whole, where the rest of it may lie.

        One that today's space or rules exclude is dropped. One that only differs from the fixed
        values waits for another ask.
        """
        for queued in [trial for trial in writer.trials if trial.state == "queued"]:
            try:
                writer.check_queued(queued.params)
            except ValueError:
                writer.end(queued.number, "dropped", "Queued, but outside today's space.")
                continue
            if not region.space.contains(queued.params):
                with suppress(ValueError):
                    return queued, region.fixing(queued.params)
            elif region.has_fixed(region.encoding.codes([queued.params]))[0]:
                return queued, None
        return None, None
