"""What `learn` tells its user about a history."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LearningReport:
    """How much the history helps, measured on tasks that were held out of training.

    Args:
        tasks: How many past tasks were used.
        held_out: How many of them gave the figures; with 0, the figures are None.
        first_pick: The share of a held-out task's rows that beat the row which the model
            would try first. A random pick has about 0.5.
        explained_before: The share of its variance that the model explains for the median
            held-out task, before any of its results, given its level.
        explained_after: The same for a third of its settings, after seeing the others.
        notes: What was chosen, and what was left out.
        verdict: Whether the model is worth using, and why.
        outcome: What the history's sources call the results, if its objective has no name.
        carried: After `for_space`, what is carried over to that space.
    """

    tasks: int
    held_out: int
    first_pick: float | None
    explained_before: float | None
    explained_after: float | None
    notes: tuple[str, ...]
    verdict: str = ""
    outcome: str | None = None
    carried: str = ""

    def __str__(self) -> str:
        noun = "task" if self.tasks == 1 else "tasks"
        lines = [f"Learned from {self.tasks} past {noun}. {self.verdict}".strip()]
        if self.first_pick is None:
            lines.append("That is too little to measure the help, so the model stays cautious.")
        else:
            lines.append(
                f"On {self.held_out} held out, its first pick is beaten by {self.first_pick:.0%} "
                f"of a task's rows (a random one by about 50%). It explains "
                f"{self.explained_before:.0%} of a typical task's variance before any result, "
                f"and {self.explained_after:.0%} after seeing some."
            )
        return "\n".join([*lines, *self.notes, *self.carried.splitlines()])
