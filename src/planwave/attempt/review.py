"""A second agent's judgement of work whose validation holds no command."""

import re

from planwave.agents.prompt import review_prompt
from planwave.attempt.commands import Commands
from planwave.attempt.doers import Doer
from planwave.attempt.kept_work import patch_text
from planwave.attempt.session import AgentRun
from planwave.attempt.spec import AttemptError, AttemptSpec
from planwave.core.log_entries import EntryKind
from planwave.core.values import AttemptResult, Fault
from planwave.graph.errors import HeldError
from planwave.graph.regex import regex
from planwave.graph.text import one_line
from planwave.system.excerpts import excerpt_of

_MAX_DIFF = 200_000
_PAUSE_SECONDS = 2
_VERDICT = regex(r"(?i)\bverdict\W{1,9}(pass|fail)(?:ed)?\b(\W*(?:or\b|[|/?]))?")
_SERVICE_ERROR = regex(r"(?is)(?=.{0,400}$)\W*(?:api |http |network |connection )?error\b.*")
"""All that some programs print in an outage, though they exit 0."""
_BARE_FAIL = regex(r"(?im)^\W*fail(?:ed)?\b")
_BARE_PASS = regex(r"(?i)[*_`#]*pass(?:ed)?[*_`]*(?:$|[.!:]|\s[—–-])")
_SUPPOSED = regex(r"(?i)(?:not|n['’]t|\b(?:never|unable|would|if|until))\b[^.,;:!—–]*+$")
_TAKEN_BACK = regex(r"(?i)\b(?:actually|however|unless|only (?:if|when|once))\b")


def needs_review(spec: AttemptSpec) -> bool:
    return not spec.task.run_command and (spec.checks.prose or not spec.checks.commands)


def review(commands: Commands, spec: AttemptSpec, reviewer: Doer, work: AttemptResult) -> None:
    """Have a second agent judge the work, and raise AttemptError unless it plainly passes."""
    diff = patch_text(commands.services.project.objects, work.changes, _MAX_DIFF)
    task = (spec.overview, spec.section, spec.task.validation)
    asked = review_prompt(*task, work.log, diff, work.weakened)
    answer = ask_reviewer(commands, reviewer, asked, work)
    if (verdict := read_verdict(answer)) != "pass":
        outcome = "failed it" if verdict == "fail" else "gave no verdict that can be read"
        reason = f"the reviewer {outcome}: {one_line(answer, 300) or 'it said nothing'}"
        output = excerpt_of(commands.folder / "review.md")
        raise AttemptError(reason, Fault.REVIEW, "review.md", output=output)
    work.reviewed = True


def ask_reviewer(commands: Commands, reviewer: Doer, asked: str, work: AttemptResult) -> str:
    """Return the reviewer's words. If it breaks off twice, raise HeldError."""
    for tries_left in (1, 0):
        run = AgentRun(commands, "review", work, reviewer)
        try:
            run.finish(asked)
            if not (
                _SERVICE_ERROR.fullmatch(said := run.result.summary.strip())
                and not read_verdict(said)
            ):
                break
            raise AttemptError(f"the reviewer broke off: {one_line(said)}", Fault.AGENT)
        except AttemptError as error:
            verdict = read_verdict(run.result.summary)
            # A script may give its `fail` an exit code too.
            if verdict == "fail" or (verdict and run.was_idle):
                break
            if not tries_left or error.outcome.fault is Fault.TIMEOUT:
                raise HeldError(f"{error}; mend that") from None
            commands.tell(EntryKind.NOTE, f"{error}; trying it once more")
            commands.services.stop.sleep(min(_PAUSE_SECONDS, commands.services.settings.max_wait))
    answer = run.result.summary
    (commands.folder / "review.md").write_text(answer, encoding="utf-8", errors="replace")
    # A command that only echoes the prompt has not answered.
    return "" if answer.rstrip().endswith(asked.rstrip()[-200:]) else answer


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
