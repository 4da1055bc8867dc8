"""Gathers what the report shows, and fills in its template."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from html import escape
from itertools import pairwise

from jinja2 import Environment, PackageLoader, StrictUndefined

from planwave import __version__
from planwave.core.values import Attempt
from planwave.graph.errors import PlanwaveError
from planwave.graph.paths import critical_path
from planwave.graph.text import counted, printable
from planwave.history.logs import readable_excerpt, step_logs
from planwave.history.needs import FAILED, Need
from planwave.history.patches import Patches, patches
from planwave.history.reader import History
from planwave.plans.checks import checks_of
from planwave.ui.report.account import NAMED_LOG, Account, kind_of, lead_of
from planwave.ui.report.diagram import Diagram
from planwave.ui.report.diffs import FileDiff, files_of, visible
from planwave.ui.report.timeline import Span, Timeline
from planwave.ui.views.log_view import outcome_of
from planwave.ui.views.stages import LOOKS, stage_counts
from planwave.ui.views.status_view import describe_run, usage_of
from planwave.ui.views.wording import clipped, dollars, duration

_STEP_OUTPUT = (20_000, 500)
"""The characters that are shown of a step's output, and of each of its lines."""
_FAILING_OUTPUT = (700, 120)
"""The same for a failed task's entry under Needs you."""


@dataclass(frozen=True, slots=True)
class Trace:
    """What one attempt has left behind."""

    outcome: str
    seconds: float
    log: list[tuple[str, str]]
    """Each step's heading and output."""
    files: list[FileDiff]
    diff_note: str


def render(history: History) -> str:
    account = Account(history)
    graph = history.checked.plan.graph
    attempts = [attempt for task in graph for attempt in history.attempts[task.id]]
    spans = {each.id: _span(history, each) for each in attempts}
    with patches(history.layout) as source, ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda span: _trace(history, source, span), spans.values())
        traces = dict(zip(spans, found, strict=True))
    took = {t.id: sum(traces[a.id].seconds for a in history.attempts[t.id]) for t in graph}
    path = critical_path(graph.edges(), took if attempts else None)
    path = [each for each in path if took[each] or not attempts]
    counts = stage_counts(account.standings.values())
    return printable(
        _environment()
        .get_template("report.html.j2")
        .render(
            plan=history.layout.plan_file,
            run=describe_run(history),
            account=account,
            standings=account.standings,
            named_output=partial(_named_output, history),
            failing_output=partial(_failing_output, history),
            anchors={task.id: f"task-{at}" for at, task in enumerate(graph, 1)},
            counts={stage: count for stage, count in counts.items() if count},
            attempts=history.attempts,
            traces=traces,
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
        # An escape sequence that starts in one value must not take the markup after it along.
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters |= {"duration": duration, "dollars": dollars, "clipped": clipped}
    environment.filters |= {"counted": counted, "usage": usage_of, "checks": checks_of}
    environment.filters |= {"kind": kind_of, "lead": lead_of, "visible": visible}
    environment.filters |= {"with_code": _with_code}
    environment.globals |= {"looks": LOOKS, "version": __version__}
    return environment


def _with_code(text: str) -> str:
    """Return the text as HTML, with its code spans as code."""
    return re.sub(r"(`+) ?(.+?) ?\1(?!`)", r"<code>\2</code>", escape(printable(text)))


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


def _trace(history: History, source: Patches, span: Span) -> Trace:
    attempt, layout = span.attempt, history.layout
    log = [
        (heading, text)
        for heading, file in step_logs(layout.root / attempt.folder)
        if (text := readable_excerpt(layout, file, *_STEP_OUTPUT)).strip()
    ]
    try:
        with source.open(attempt, binary=False) as patch:
            files, note = files_of(patch), ""
    except PlanwaveError as error:
        files, note = [], str(error)
    outcome = outcome_of(attempt, live=_is_running(history, attempt))
    return Trace(outcome, span.end - span.start, log, files, note)


def _named_output(history: History, message: str) -> str:
    """Return the output that a message points to, such as that of the final gate."""
    layout, named = history.layout, NAMED_LOG.search(message)
    return readable_excerpt(layout, layout.root / named[1], *_STEP_OUTPUT) if named else ""


def _failing_output(history: History, need: Need) -> str:
    attempts = history.attempts[need.task] if need.task is not None else []
    if need.kind == FAILED and attempts and attempts[-1].error_log:
        log = history.layout.root / attempts[-1].folder / attempts[-1].error_log
        return readable_excerpt(history.layout, log, *_FAILING_OUTPUT)
    return _named_output(history, need.message)
