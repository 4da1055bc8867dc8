"""Puts a completed task's evidence into words, for the summary, `status` and the reports."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from planwave.core.values import Evidence, Grounds
from planwave.graph.task import Task
from planwave.graph.text import listed, one_line
from planwave.history.findings import Finding
from planwave.plans.checks import Validation, checks_of
from planwave.plans.values import as_code_span

LABELS = {
    Evidence.PROVEN: "proven",
    Evidence.CHECKED: "checked",
    Evidence.REVIEWED: "reviewed",
    Evidence.ACCEPTED: "accepted",
    Evidence.REPORTED: "not checked",
}
_MEANINGS = {
    Evidence.PROVEN: "proven by a check that fails without the change",
    Evidence.CHECKED: "checked by a command",
    Evidence.REVIEWED: "reviewed by a second agent",
    Evidence.ACCEPTED: "accepted by a person",
    Evidence.REPORTED: "not checked",
}


class Statement(NamedTuple):
    level: Evidence
    detail: str

    @property
    def label(self) -> str:
        return LABELS[self.level]

    def __str__(self) -> str:
        return f"{self.label}: {self.detail}"


def statement(task: Task, grounds: Grounds | None, finding: Finding) -> Statement:
    """`grounds` is None for a task of which no landing is on record."""
    if grounds is None:
        if task.manual or finding.word == "completed":
            return Statement(Evidence.ACCEPTED, "a person marked it complete")
        return Statement(Evidence.REPORTED, "the plan calls it complete, with no run on record")
    level, proof = grounds.evidence, grounds.proof
    parts = [_basis(task, grounds)]
    if grounds.reviewed and level is not Evidence.REVIEWED:
        parts.append("a second agent passed it too")
    elif grounds.validation == Validation.VERIFIED and checks_of(task).prose:
        parts.append("no command checks the part in prose")
    parts += [f"no proof, as {proof.why_not}"] * bool(proof.why_not)
    parts += ["but a check of it failed at the end of the run"] * bool(finding.broken)
    return Statement(level, "; ".join(parts))


def totals(levels: Iterable[str]) -> list[str]:
    """Return how many tasks have each kind of evidence, the strongest first."""
    counts = Counter(levels)
    return [f"{counts[each]} {_MEANINGS[each]}" for each in Evidence if counts[each]]


def _basis(task: Task, grounds: Grounds) -> str:
    proof = grounds.proof
    own = "the agent's own check " * bool(proof.own_check)
    if proof.check:
        return f"{own}{_code(proof.check)} fails without the change and passes with it"
    passed = checks_of(task).commands if grounds.validation == Validation.VERIFIED else ()
    if passed or own:
        return f"{own}{listed(map(_code, passed or [proof.own_check]), 3)} passed"
    if grounds.gate:
        return f"the project's gate {_code(grounds.gate)} passed"
    if grounds.evidence is Evidence.REVIEWED:
        return "a second agent read the change and passed it"
    if grounds.accepted:
        return "a person landed its work, and no check was run"
    return "its command exited 0" if task.run_command else "there is only the agent's word"


def _code(command: str) -> str:
    return as_code_span(one_line(command.replace("\n", "; "), 120))
