"""`--verify` on the user's tree as it stands, at the start and at the end of a run."""

from contextlib import ExitStack, suppress
from typing import NamedTuple

from planwave.attempt.commands import PID_FILE, Commands
from planwave.attempt.workdir import InPlace, Isolated, Neighbours, Workdir
from planwave.core.values import AttemptError
from planwave.plans.preflight import Footprint
from planwave.run.context import Context
from planwave.run.delivery import run_gate
from planwave.system.processes import end_leftovers, new_tag

_NOTHING = Footprint((), inferred=False)


class Verdict(NamedTuple):
    fault: str = ""
    red: bool = False
    """False with a fault means that setup failed, so the gate itself was never asked."""


def verify_tree(context: Context, moment: str) -> Verdict:
    folder = context.layout.run_folder(context.run) / f"verify-at-{moment}"
    with ExitStack() as stack:
        workdir: Workdir
        if context.ready.in_place:
            workdir = InPlace(context, _NOTHING, folder, Neighbours())
        else:
            workdir = Isolated(context, _NOTHING, stack.enter_context(context.pool.borrow()))
        tag = new_tag()
        commands = Commands(context, workdir, folder, tag, context.settings.timeout)
        (folder / "tag").write_text(tag)
        try:
            workdir.open()
            commands.setup()
            run_gate(commands)
        except AttemptError as error:
            log = (folder / error.log).relative_to(context.layout.root)
            return Verdict(f"{error} (see {log})", red=log.stem == "verify")
    return Verdict()


def end_leftover_gate(context: Context, run: int | None = None, grace: float = 3) -> int:
    """End the gate's processes of that run, or else of recent runs that never ended."""
    unended = [each.id for each in context.journal.runs()[-4:-1] if each.ended is None]
    ended = 0
    for each in unended if run is None else [run]:
        for file in context.layout.run_folder(each).glob("verify-at-*/tag"):
            with suppress(OSError):
                if tag := file.read_text():
                    ended += end_leftovers(tag, file.parent / PID_FILE, grace)
    return ended
