"""The entry point of the `planwave` command."""

import gc
import io
import os
import sys
from contextlib import suppress
from typing import NoReturn

from planwave import PlanwaveError
from planwave.system.platform import allow_more_open_files, require_posix
from planwave.ui.output import Output


def main() -> None:
    gc.set_threshold(50_000)  # imports and plans make many objects and little garbage
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # it was closed, as by `>&-`
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
        if isinstance(stream := getattr(sys, name), io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    words = sys.argv[1:]
    try:
        code = _dispatch(words)
    except PlanwaveError as error:
        Output(err=True).line(str(error), lead="error: ", colour="red")
        if "--json" in words:
            Output().json({"ok": False, "error": str(error)})
        code = 2
    except KeyboardInterrupt:
        code = 130
    _exit_quickly(code)


def _exit_quickly(code: int) -> NoReturn:
    """Exit without the interpreter's teardown, which is a twentieth of a short command's time.

    Temporal's native threads may also call into an interpreter that is shutting down, and abort it.
    """
    with suppress(OSError):
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(code)
    sys.exit(code)  # which reports the output that could not be written


def _dispatch(words: list[str]) -> int:
    require_posix()
    if words[:1] == ["task"]:
        from planwave.ui.task_shortcut import plain_call

        if call := plain_call(words[1:]):
            return call.perform()
    from planwave.ui.group import invoke

    allow_more_open_files()
    return invoke(words)
