"""A second agent's judgement of work whose validation holds no command."""

import re

from planwave.agents.base import Agent, Launch
from planwave.agents.prompt import review_prompt
from planwave.attempt.commands import Commands
from planwave.attempt.session import run_agent
from planwave.attempt.spec import AttemptError, AttemptSpec
from planwave.core.values import AttemptResult
from planwave.graph.regex import regex
from planwave.graph.text import one_line

_MAX_DIFF = 200_000
_VERDICT = regex(r"(?i)\bverdict\W{1,9}(pass|fail)(?:ed)?\b(\W*(?:or\b|[|/?]))?")
_BARE_FAIL = regex(r"(?im)^\W*fail(?:ed)?\b")
_BARE_PASS = regex(r"(?i)[*_`#]*pass(?:ed)?[*_`]*(?:$|[.!:]|\s[—–-])")
_SUPPOSED = regex(r"(?i)(?:not|n['’]t|\b(?:never|unable|would|if|until))\b[^.,;:!—–]*+$")
_TAKEN_BACK = regex(r"(?i)\b(?:actually|however|unless|only (?:if|when|once))\b")


def needs_review(spec: AttemptSpec) -> bool:
    return not spec.task.run_command and (spec.checks.prose or not spec.checks.commands)


def review(
    commands: Commands, spec: AttemptSpec, reviewer: Agent, model: str, work: AttemptResult
) -> None:
    """Have a second agent judge the work, and raise AttemptError unless it plainly passes."""
    with open(commands.folder / "review.diff", "w+b") as file:
        commands.services.project.objects.save_patch(work.changes, file.fileno(), binary=False)
        file.seek(0)
        diff = file.read(_MAX_DIFF).decode(errors="replace")
        diff += "\n[cut: read the files for the rest]" if file.read(1) else ""
    asked = review_prompt(
        spec.overview, spec.section, spec.task.validation, work.log, diff, work.weakened
    )
    launch = Launch(commands.workdir.path, model, read_only=True)
    answer = run_agent(commands, "review", reviewer, launch, asked, work).summary
    (commands.folder / "review.md").write_text(answer, encoding="utf-8", errors="replace")
    # A command that only echoes the prompt has not answered.
    said = "" if answer.rstrip().endswith(asked.rstrip()[-200:]) else answer
    if (verdict := read_verdict(said)) != "pass":
        outcome = "failed it" if verdict == "fail" else "gave no verdict that can be read"
        reason = f"the reviewer {outcome}: {one_line(answer, 300) or 'it said nothing'}"
        raise AttemptError(reason, "review.md", mendable=True)
    work.reviewed = True


def read_verdict(answer: str) -> str:
    """Return "pass", "fail" or "". A bare `pass` counts only at either end, as it may be code."""
    stated = {_stated(found) for found in _VERDICT.finditer(answer)}
    if "fail" in stated or (not stated and _BARE_FAIL.search(answer)):
        return "fail"
    lines = answer.strip("\n").split("\n")
    bare = any(_BARE_PASS.match(x) and not _TAKEN_BACK.search(x) for x in (lines[0], lines[-1]))
    return "pass" if stated == {"pass"} or (bare and not stated) else ""


def _stated(found: re.Match[str]) -> str:
    """Nothing for a pass that is only spoken of, as in "I cannot give VERDICT: pass"."""
    word = "" if found[2] else found[1].lower()
    before = found.string[: found.start()].rpartition("\n")[2][-200:]
    after = found.string[found.end() :].partition("\n")[0]
    meant = not (_SUPPOSED.search(before) or _TAKEN_BACK.search(after))
    return word if meant or word == "fail" else ""
