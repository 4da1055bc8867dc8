"""Imports a plan that planwave can also run where it lies, through the same reader."""

from planwave.graph.problems import ProblemError, errors
from planwave.graph.text import listed
from planwave.plans.check_lines import FOR_A_PERSON
from planwave.plans.importers import speckit_prose
from planwave.plans.importers.draft import Draft, labelled, paragraphs
from planwave.plans.items.plan import ItemPlan

_MAX_SUBJECT = 160


def read(plan: ItemPlan) -> Draft:
    if faults := errors(plan.problems):
        raise ProblemError(*faults)
    source = plan.source
    title = next((each.text for each in source.headings[:1] if each.level == 1), "")
    draft = Draft(source.file, plan.format_title, title, plan.overview)
    draft.notes += [
        f"line {each.place.line}: {each.cause}" if each.place.line else each.cause
        for each in plan.problems
    ]
    tests: dict[str, str] = {}
    if plan.format == "speckit":
        draft.notes += speckit_prose.add_needs(plan)
        tests = speckit_prose.phase_tests(plan)
    edges, _ = plan.edges({str(task.id) for task in plan.graph if task.done})
    for task in plan.graph:
        # The label makes it prose, so that commands meant for a person are never run.
        at_the_end = labelled(FOR_A_PERSON, tests.get(str(task.id), ""))
        phase = labelled("It is part of this", plan.context(task.id))
        draft.add(
            task._replace(
                subject=_shortened(task.subject),
                description=paragraphs(task.subject, task.description, phase),
                depends_on=edges[task.id],
                validation=task.validation or at_the_end,
            )
        )
        item = plan.items[str(task.id)]
        later = (
            e for e in item.needs if e in plan.items and plan.items[e].lines[0] > item.lines[0]
        )
        draft.notes += [
            f"{each} does not wait for {task.id}, which depends on it" for each in later
        ]
    if optional := [task.id for task in plan.graph if task.optional and not task.done]:
        draft.notes.append(f"a plan has no optional tasks, so these will run: {listed(optional)}")
    if pausing := [each for each, item in plan.items.items() if item.pauses]:
        draft.notes.append(f"a run will not pause for the manual steps of {listed(pausing)}")
    return draft


def _shortened(subject: str) -> str:
    """Cut a long subject to fit a heading. The task's description keeps all of it."""
    if len(subject) > _MAX_SUBJECT:
        subject = subject.partition(" — ")[0]
    start = subject[:_MAX_SUBJECT]
    return subject if subject == start else start.rpartition(" ")[0] or start
