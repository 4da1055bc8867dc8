"""`review`: has a second agent read a plan's whole change, and stores what it finds."""

import re
from collections.abc import Callable

from planwave.agents.plan_review import findings_in, plan_review_prompt
from planwave.attempt.commands import Commands
from planwave.attempt.doers import Doer
from planwave.attempt.kept_work import patch_text
from planwave.attempt.review import ask_reviewer, read_verdict
from planwave.core.log_entries import LogEntry
from planwave.core.states import Result
from planwave.core.values import AttemptResult, Usage
from planwave.graph.errors import PlanwaveError, RefusedError
from planwave.graph.text import listed
from planwave.history.changes import plan_change
from planwave.history.reviews import ReviewFinding, Reviews
from planwave.plans.base import Plan
from planwave.run.afterwards import after_run, trials_of
from planwave.run.preflight import Readiness

_MAX_DIFF = 300_000


def review_plan(
    ready: Readiness, reviewer: Doer, listener: Callable[[LogEntry], None]
) -> tuple[list[ReviewFinding], Usage]:
    """Return the findings, which replace those of the last review, and what the review cost."""
    with after_run(ready, "review", listener) as (parts, logs):
        plan, services, work = ready.store.read(), parts.services, AttemptResult()
        layout, objects = services.layout, services.project.objects
        changes, notes = plan_change(parts.journal, parts.doubts.landings, list(plan.graph))
        if not changes:
            raise RefusedError(f"there is no change to review: {notes[0]}")
        for note in notes:
            services.log.note(note)
        tasks = [
            f"[{'completed' if t.done else 'not completed'}] {plan.section(t.id)}"
            for t in plan.graph
        ]
        files = listed((change.path for change in changes), 500)
        diff = patch_text(objects, changes, _MAX_DIFF)
        asked, answers = plan_review_prompt(layout.plan_file, plan.overview, tasks, files, diff), []

        def review(commands: Commands) -> None:
            commands.workdir.open()
            answers.append(ask_reviewer(commands, reviewer, asked, work))

        outcome = trials_of(parts, logs).in_workdir("end", review)
        services.stop.check()
        if outcome.result is not Result.PASSED or not answers[0].strip():
            raise PlanwaveError(outcome.reason or "the reviewer gave no answer; try another")
        findings = [_placed(plan, e) for e in findings_in(answers[0], read_verdict(answers[0]))]
        Reviews(layout).save(findings)
        return findings, work.usage


def _placed(plan: Plan, text: str) -> ReviewFinding:
    """Return the finding, with the task whose ID it starts with."""
    named = re.match(r"(?i)\W*(?:task )?([\w.#-]+)[*_`)\]]*(?::| [-–—])[*_ ]*(.+)", text)
    if named and (task_id := plan.find(named[1])) is not None:
        return ReviewFinding.about(plan.graph[task_id], named[2])
    return ReviewFinding(text)
