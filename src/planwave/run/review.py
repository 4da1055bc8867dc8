"""A second agent's judgement of work whose validation holds no command."""

import re

from planwave.agents.base import Agent, Launch
from planwave.agents.prompt import review_prompt
from planwave.graph.text import one_line
from planwave.run.bench import Bench
from planwave.run.work import AttemptError, Order, Work

_MAX_DIFF = 200_000
_VERDICT = re.compile(
    r"(?im)^[\s*_`#>-]*+(?:verdict[\s*_`]*+:[\s*_`]*+)?(pass|fail)(?:ed)?[*_`]*+(?:[.!]?\s*$|\s*[:—–-]\s)"
    r"|\"verdict\"\s*:\s*\"(pass|fail)\""
)


def needs_review(order: Order) -> bool:
    return not order.task.run_command and (order.checks.prose or not order.checks.commands)


def review(bench: Bench, order: Order, reviewer: Agent, model: str, work: Work) -> None:
    """Raises AttemptError unless the answer is a plain pass."""
    with open(bench.folder / "review.diff", "w+b") as file:
        bench.host.project.objects.save_patch(work.changes, file.fileno(), binary=False)
        file.seek(0)
        diff = file.read(_MAX_DIFF).decode(errors="replace")
        diff += "\n[cut: read the files for the rest]" if file.read(1) else ""
    asked = review_prompt(order.section, order.task.validation, work.log, diff)
    launch = Launch(bench.site.path, model, read_only=True)
    answer = bench.agent("review", reviewer, launch, asked, work).summary
    (bench.folder / "review.md").write_text(answer, encoding="utf-8", errors="replace")
    # A command that only echoes the prompt has not answered.
    said = "" if answer.rstrip().endswith(asked.rstrip()[-200:]) else answer
    verdicts = {(first or second).lower() for first, second in _VERDICT.findall(said)}
    if verdicts != {"pass"}:
        outcome = "failed it" if "fail" in verdicts else "gave no verdict that can be read"
        reason = f"the reviewer {outcome}: {one_line(answer, 300) or 'it said nothing'}"
        raise AttemptError(reason, "review.md", mendable=True)
    work.reviewed = True
