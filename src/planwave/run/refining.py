"""`refine`: asks an agent for a plan's dependencies, paths and checks, and stores them."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from planwave.agents.refine_prompt import PROPOSAL_FILE, correction, refine_prompt
from planwave.attempt.commands import Commands
from planwave.attempt.doers import Doer
from planwave.attempt.session import AgentRun
from planwave.core.log_entries import LogEntry
from planwave.core.states import Result
from planwave.core.values import AttemptResult, Usage, digest
from planwave.graph.errors import PlanwaveError, RefusedError
from planwave.graph.problems import Kind, ProblemError
from planwave.graph.task import Edit, Task
from planwave.graph.text import counted
from planwave.history.proposals import Proposal, Proposals, wording
from planwave.plans.base import Plan
from planwave.plans.companions import companion_documents
from planwave.plans.preflight import Preflight
from planwave.plans.proposal import ProposalError, read_proposal
from planwave.run.afterwards import after_run, trials_of
from planwave.run.preflight import Readiness
from planwave.system import disk

_MAX_BYTES = 2 << 20


class Refinement(NamedTuple):
    """A proposal that has passed preflight, and the plan without it and with it."""

    edit: Edit
    left_out: list[str]
    before: Preflight
    after: Preflight

    def changed(self) -> list[tuple[Task, Task]]:
        """Return each task that the proposal changes, as it is and as it would be."""
        pairs = zip(self.before.graph, self.after.graph, strict=True)
        return [(old, new) for old, new in pairs if old != new]


def ask_for_proposal(
    ready: Readiness, doer: Doer, listener: Callable[[LogEntry], None]
) -> tuple[Proposal, Usage]:
    """Return a sound proposal, which is also kept for `--write`, and what it cost."""
    with after_run(ready, "refine", listener, needs_run=False) as (parts, logs):
        plan, layout, work = ready.store.read(), ready.layout, AttemptResult()
        documents = companion_documents(plan, layout.plan, layout.root)
        path = layout.plan_for_agents
        prompt, texts = refine_prompt(plan, path, documents, ready.settings.verify), []

        def ask(commands: Commands) -> None:
            file = _prepare(commands, path)
            commands.services.log.note("the agent is reading the plan and the project")
            agent = AgentRun(commands, "agent", work, doer)
            agent.finish(prompt)
            try:
                texts.append(_sound_proposal(ready, plan, commands, file))
            except ProposalError as error:
                found = counted(len(error.faults), "problem")
                commands.services.log.note(f"the proposal has {found}, and goes back to the agent")
                again = correction(error.faults)
                agent.finish(prompt + again, again, work.session)
                try:
                    texts.append(_sound_proposal(ready, plan, commands, file))
                except ProposalError as last:
                    raise _unusable(last, commands.folder) from None

        outcome = trials_of(parts, logs).in_workdir("start", ask, documents=documents)
        parts.services.stop.check()
        if outcome.result is not Result.PASSED:
            raise PlanwaveError(outcome.reason)
        proposal = Proposal(texts[0], wording(plan.graph), signature(doer))
        Proposals(layout).save(proposal)
        return proposal, work.usage


def signature(doer: Doer) -> str:
    return digest([doer.agent.name, doer.agent.program, doer.model])


def refinement_of(ready: Readiness, plan: Plan, text: str) -> Refinement:
    """Put a proposal through preflight, and raise ProposalError if it adds any problem."""
    edit, left_out = read_proposal(text, plan)
    try:
        refined = plan.preview(edit) if edit else plan
    except (RefusedError, ProblemError) as error:
        raise ProposalError(str(error)) from None
    found = Refinement(edit, left_out, ready.preflight(plan, ()), ready.preflight(refined, ()))
    if faults := list(_faults(found, ready.layout.root)):
        raise ProposalError(*faults)
    return found


def store(ready: Readiness, proposal: Proposal) -> None:
    """Write the proposal, if it still fits the plan as that is at this moment."""

    def decide(plan: Plan) -> Edit:
        if wording(plan.graph) != proposal.tasks:
            raise outdated(ready)
        return refinement_of(ready, plan, proposal.text).edit

    with ready.layout.run_lock():
        ready.store.change(decide)
        Proposals(ready.layout).forget()


def outdated(ready: Readiness) -> RefusedError:
    return RefusedError(
        f"{disk.shown(ready.store.path)}: its tasks have changed since the proposal was made, so "
        f"nothing is stored; run `planwave refine` without --write for a new one"
    )


def _prepare(commands: Commands, plan: str) -> Path:
    """Fill the workspace, point the agent at that alone, and return its proposal's path."""
    commands.workdir.open()
    workspace = commands.workdir.path
    file = workspace / PROPOSAL_FILE
    file.parent.mkdir(exist_ok=True)
    commands.variables |= {
        "PLANWAVE_PROPOSAL_FILE": str(file),
        "PLANWAVE_ROOT": str(workspace),
        "PLANWAVE_PLAN": str(workspace / plan),
    }
    return file


def _sound_proposal(ready: Readiness, plan: Plan, commands: Commands, file: Path) -> str:
    """Return the text that the agent has left, or raise ProposalError."""
    workspace = commands.workdir.path
    if not (file.is_file() and Path(os.path.realpath(file)).is_relative_to(workspace)):
        raise ProposalError(f"no proposal was written to {PROPOSAL_FILE}")
    if file.stat().st_size > _MAX_BYTES:
        raise ProposalError(f"it is larger than the limit of {_MAX_BYTES >> 20} MB")
    data = file.read_bytes()
    (commands.folder / file.name).write_bytes(data)
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ProposalError("it is not UTF-8 text") from None
    if faults := list(_absolute_paths(refinement_of(ready, plan, text).edit, workspace)):
        raise ProposalError(*faults)
    return text


def _faults(found: Refinement, root: Path) -> Iterator[str]:
    known = {problem.cause for problem in found.before.problems}
    for problem in found.after.problems:
        is_about_a_field = problem.kind is Kind.FIELD and problem.task is not None
        if problem.cause not in known and (is_about_a_field or not problem.warning):
            yield f"{problem.cause}; {problem.fix}"
    yield from _absolute_paths(found.edit, root)


def _absolute_paths(edit: Edit, folder: Path) -> Iterator[str]:
    """A check that names a copy of the project would test that copy, and not its task's work."""
    for task_id, patch in edit.changed.items():
        if re.search(rf"(?<![\w.-]){re.escape(str(folder))}(?![\w.-])", patch.check_command or ""):
            yield f"the check of {task_id} names the project by an absolute path; make it relative"


def _unusable(error: ProposalError, logs: Path) -> PlanwaveError:
    listing = "".join(f"\n  {fault}" for fault in error.faults)
    return PlanwaveError(
        f"the agent's second proposal cannot be used either, so nothing is stored:{listing}\n"
        f"Its output is in {disk.shown(logs)}. Try again, or try another --agent or --model."
    )
