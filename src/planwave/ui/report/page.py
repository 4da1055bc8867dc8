"""Gathers what the report shows, and fills in its template."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import groupby, pairwise

from jinja2 import Environment, PackageLoader, StrictUndefined

from planwave import __version__
from planwave.core.status import Stage
from planwave.core.values import Attempt
from planwave.graph.errors import PlanwaveError
from planwave.graph.paths import critical_path
from planwave.graph.text import counted, printable
from planwave.history.logs import LogReader
from planwave.history.patches import Patches, patches
from planwave.history.reader import History
from planwave.plans.checks import Validation, checks_of
from planwave.ui.report.diagram import Diagram
from planwave.ui.report.timeline import Span, Timeline
from planwave.ui.views.log_view import outcome_of
from planwave.ui.views.stages import LOOKS, stage_counts
from planwave.ui.views.status_view import describe_run, usage_of
from planwave.ui.views.wording import clipped, dollars, duration

_LOG_BYTES = 256 << 10
"""How much of the end of each log file is read."""
_LOG_CHARACTERS = 20_000
_DIFF_BYTES = 100_000


@dataclass(frozen=True, slots=True)
class Evidence:
    outcome: str
    seconds: float
    log: list[tuple[str, str]]
    """Each step's heading and output."""
    log_is_cut: bool
    diff: list[tuple[str, str]]
    """Each line's kind and text."""
    diff_note: str


def render(history: History) -> str:
    standings = history.standings()
    graph = history.checked.plan.graph
    attempts = [attempt for task in graph for attempt in history.attempts[task.id]]
    spans = {each.id: _span(history, each) for each in attempts}
    with patches(history.layout) as source, ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda span: _evidence(history, source, span), spans.values())
        evidence = dict(zip(spans, found, strict=True))
    took = {t.id: sum(evidence[a.id].seconds for a in history.attempts[t.id]) for t in graph}
    path = critical_path(graph.edges(), took if attempts else None)
    path = [each for each in path if took[each] or not attempts]
    done = (each.task for each in standings if each.stage is Stage.COMPLETED)
    validations = {task.id: history.receipts.validation(task) for task in done}
    levels = list(validations.values())
    return (
        _environment()
        .get_template("report.html.j2")
        .render(
            plan=history.layout.plan_file,
            run=describe_run(history),
            problems=history.tally.end.details["problems"] if history.tally.end else [],
            standings={each.task.id: each for each in standings},
            anchors={task.id: f"task-{at}" for at, task in enumerate(graph, 1)},
            counts={stage: count for stage, count in stage_counts(standings).items() if count},
            levels={level: levels.count(level) for level in Validation if level in levels},
            validations=validations,
            attempts=history.attempts,
            evidence=evidence,
            took=took,
            usage=usage_of(attempts),
            path=path,
            path_seconds=sum(took[each] for each in path),
            critical=set(path),
            critical_links=set(pairwise(path)),
            diagram=Diagram(graph.edges()),
            timeline=Timeline(spans.values()),
            written=time.strftime("%F %T %Z"),
        )
    )


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"duration": duration, "dollars": dollars, "clipped": clipped}
    environment.filters |= {"counted": counted, "usage": usage_of, "checks": checks_of}
    environment.globals |= {"looks": LOOKS, "version": __version__}
    return environment


def _is_running(history: History, attempt: Attempt) -> bool:
    return bool(history.pid) and attempt.run == history.runs[-1].id


def _span(history: History, attempt: Attempt) -> Span:
    """Return an attempt's times within its latest run. A killed one ends at its last log write."""
    at = next((at for at, run in enumerate(history.runs) if run.id == attempt.run), -1)
    run = history.runs[at]
    start, end = max(attempt.started, run.started), attempt.ended
    if _is_running(history, attempt):
        end = end or time.time()
    elif end is None or (run.ended is None and attempt.error == "interrupted"):
        files = (history.layout.root / attempt.folder).glob("*.*")
        end = max((f.stat().st_mtime for f in files if f.suffix != ".diff"), default=start)
    return Span(attempt, start, max(start, end))


def _evidence(history: History, source: Patches, span: Span) -> Evidence:
    attempt = span.attempt
    reader = LogReader(history.layout.root / attempt.folder, last_bytes=_LOG_BYTES)
    log, cut = [], False
    for heading, lines in groupby(reader.lines(), lambda line: line.heading):
        text = printable(
            "\n".join(entry for line in lines for entry in line.readable(history.layout))
        )
        cut |= len(text) > _LOG_CHARACTERS
        if text.strip():
            log.append((heading, text[-_LOG_CHARACTERS:]))
    try:
        with source.open(attempt, binary=False) as file:
            patch = file.read(_DIFF_BYTES).decode(errors="replace")
            note = "Only the start is shown; planwave diff prints it all." if file.read(1) else ""
    except PlanwaveError as error:
        patch, note = "", str(error)
    outcome = outcome_of(attempt, live=_is_running(history, attempt))
    return Evidence(outcome, span.end - span.start, log, cut or reader.skipped, _kinds(patch), note)


def _kinds(patch: str) -> list[tuple[str, str]]:
    lines, in_header = [], False
    for line in printable(patch).split("\n")[:-1]:
        in_header = line.startswith("diff ") or (in_header and not line.startswith("@@"))
        kind = {"+": "added", "-": "removed", "@": "hunk"}.get(line[:1], "")
        lines.append(("file" if in_header else kind, line))
    return lines
