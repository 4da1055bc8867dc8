"""How the views mark and count the stages that tasks are in."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from planwave.core.status import Stage, Standing
from planwave.graph.text import counted


class Look(NamedTuple):
    mark: str
    colour: str | None


LOOKS = {
    Stage.COMPLETED: Look("✓", "green"),
    Stage.RUNNING: Look("●", "cyan"),
    Stage.FAILED: Look("✗", "red"),
    Stage.QUESTION: Look("?", "yellow"),
    Stage.INTERRUPTED: Look("!", "yellow"),
    Stage.BLOCKED: Look("⊘", "yellow"),
    Stage.WAITING: Look("○", None),
    Stage.READY: Look("◌", None),
}


def stage_counts(standings: Iterable[Standing]) -> dict[Stage, int]:
    counts = Counter(each.stage for each in standings)
    return {stage: counts[stage] for stage in Stage}


def stage_count(stage: Stage, count: int) -> str:
    return counted(count, stage) if stage is Stage.QUESTION else f"{count} {stage}"
