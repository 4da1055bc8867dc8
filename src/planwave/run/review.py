"""A second agent's judgement of work whose validation holds no command."""

from planwave.agents.base import Agent, Launch
from planwave.agents.prompt import review_prompt
from planwave.graph.regex import regex
from planwave.graph.text import one_line
from planwave.run.bench import Bench
from planwave.run.work import AttemptError, Order, Work

_MAX_DIFF = 200_000
_VERDICT = regex(r"(?i)\bverdict\W{1,9}(pass|fail)(?:ed)?\b(\W*(?:or\b|[|/?]))?")
_BARE_FAIL = regex(r"(?im)^\W*fail(?:ed)?\b")
_BARE_PASS = regex(r"(?i)[*_`#]*pass(?:ed)?[*_`]*(?:$|[.!:]|\s[—–-])")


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
    if (verdict := _verdict(said)) != "pass":
        outcome = "failed it" if verdict == "fail" else "gave no verdict that can be read"
        reason = f"the reviewer {outcome}: {one_line(answer, 300) or 'it said nothing'}"
        raise AttemptError(reason, "review.md", mendable=True)
    work.reviewed = True


def _verdict(answer: str) -> str:
    """A bare `pass` counts only as the first or last line: elsewhere it may be quoted code."""
    stated = {"" if hedged else word.lower() for word, hedged in _VERDICT.findall(answer)}
    if "fail" in stated or (not stated and _BARE_FAIL.search(answer)):
        return "fail"
    lines = answer.strip("\n").split("\n")
    bare = not stated and any(_BARE_PASS.match(line) for line in (lines[0], lines[-1]))
    return "pass" if bare or stated == {"pass"} else ""
