"""The `planwave` command. A command's module is imported only when it is used."""

import gc
import io
import os
import sys
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from keyword import iskeyword

import click

from planwave import PlanwaveError, __version__
from planwave.ui import commands
from planwave.ui.output import Output


class _LazyGroup(click.Group):
    """Each module in `commands` defines one `command`. `import_.py` is `planwave import`."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        from pkgutil import iter_modules

        return sorted(module.name.rstrip("_") for module in iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module = f"{commands.__name__}.{cmd_name}{'_' * iskeyword(cmd_name)}"
        if not cmd_name.isalpha() or find_spec(module) is None:
            return None
        command: click.Command = import_module(module).command
        return command


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="planwave %(version)s")
def planwave() -> None:
    """Run an implementation plan with parallel coding agents, and verify every result.

    \b
    Example:
      planwave check plan.md
      planwave run plan.md --agent claude
    """


def main() -> None:
    gc.set_threshold(50_000)  # imports and plans make many objects and little garbage
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        code = planwave.main(prog_name="planwave", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        code = 2
    except PlanwaveError as error:
        Output(err=True).line(str(error), lead="error: ", colour="red")
        if "--json" in sys.argv:
            Output().json({"ok": False, "error": str(error)})
        code = 2
    except (click.Abort, KeyboardInterrupt):
        code = 130
    if "temporalio" in sys.modules:
        # Its native threads may call into an interpreter that is shutting down, and abort it.
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError):
                stream.flush()
        os._exit(code or 0)
    gc.freeze()  # spares the interpreter a last collection on its way out
    sys.exit(code)
