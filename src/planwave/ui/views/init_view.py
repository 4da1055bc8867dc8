"""Shows what `planwave init` wrote, and how its trial went."""

import json
import re
from collections.abc import Mapping

from planwave.graph.text import listed
from planwave.init.proposal import Proposal
from planwave.init.trial import Failure
from planwave.settings import Settings
from planwave.system import disk
from planwave.system.excerpts import excerpt_of
from planwave.ui.output import Output

_NAMES = {"setup": "Setup", "verify": "The gate"}
_MEANWHILE = {
    "setup": "Until then, every task would fail.",
    "verify": "Until the gate first passes, a run lands work without it, and exits 1.",
}


def show_proposal(proposal: Proposal, file: str, out: Output, *, is_new: bool) -> None:
    if not proposal.added:
        out.line(f"There is nothing to add to {file}.")
        return
    source = f", with commands from {listed(proposal.manifests, 8)}" * bool(proposal.manifests)
    out.line(f"{source}:", lead=f"{'Wrote' if is_new else 'Added to'} {file}", colour="green")
    for key, value in proposal.added.items():
        out.line(f"  {key} = {json.dumps(value, ensure_ascii=False)}")


def show_kept(given: Mapping[str, str], settings: Settings, out: Output) -> None:
    """Say which of the user's choices were not written, since the file had made another."""
    for key, value in given.items():
        if getattr(settings, key) != value:
            own = key if key == "plan" else "agent" if settings.agent else "agent_command"
            now = json.dumps(getattr(settings, own), ensure_ascii=False)
            note(f"`{own}` stays {now}, as init changes no setting. Edit the file to switch.", out)


def show_absent(settings: Settings, out: Output) -> None:
    if not settings.verify:
        how = (
            "Set `verify` to the command that tests the project, or run init again once it has one"
        )
        note(f"There is no gate, so only a task's own checks judge it. {how}.", out)


def note(text: str, out: Output) -> None:
    out.line(text, lead="note: ", colour="yellow")


def show_passed(settings: Settings, out: Output) -> None:
    tried = [name for key, name in _NAMES.items() if getattr(settings, key)]
    out.line(lead=f"{' and '.join(tried).capitalize()} passed.", colour="green")


def show_failure(failure: Failure, file: str, out: Output) -> None:
    out.line(failure.reason, lead=f"{_NAMES[failure.key]} failed: ", colour="red")
    output = excerpt_of(failure.log, limit=2000, width=200)
    for line in dict.fromkeys(filter(str.strip, output.splitlines()[1:])):
        out.line(f"  | {line}")
    out.line(f"  full output: {disk.shown(failure.log)}")
    if missing := re.search(r"([\w.-]+): (?:command )?not found", output):
        fix = f"Install {missing[1]}, or change `{failure.key}` in {file}."
    elif failure.key == "setup":
        fix = f"Mend what fails, or change `setup` in {file} to what works in a fresh clone."
    else:
        fix = (
            f"Mend what fails, or change `verify` in {file}. If it passes in your own tree, it "
            "may need a git remote or an ignored file, which a workspace lacks: have `setup` "
            "make that, or list the file in .worktreeinclude."
        )
    out.line(f"{fix} Then run `planwave init` again. {_MEANWHILE[failure.key]}", lead="Next: ")
