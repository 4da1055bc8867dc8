"""The commands of `planwave`. A command's module is imported only when it is used."""

from importlib import import_module
from importlib.util import find_spec
from keyword import iskeyword

import click

from planwave import __version__
from planwave.ui import commands
from planwave.ui.output import Output


class _LazyGroup(click.Group):
    """Loads each `command` from its module in `commands`. `import_.py` is `planwave import`."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        from pkgutil import iter_modules

        return sorted(module.name.rstrip("_") for module in iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module = f"{commands.__name__}.{cmd_name}{'_' * iskeyword(cmd_name)}"
        if not cmd_name.isalpha() or find_spec(module) is None:
            return None
        command: click.Command = import_module(module).command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        from planwave.ui.plan_argument import with_plan

        name, command, words = super().resolve_command(ctx, args)
        return name, command, with_plan(command, ctx, words) if command else words


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="planwave %(version)s")
def planwave() -> None:
    """Run an implementation plan with parallel coding agents, and verify every result.

    Once `init` has named a plan in planwave.toml, PLAN may be left out of any command.

    \b
    Example:
      planwave init specs/001-login/tasks.md
      planwave run
    """


def invoke(words: list[str]) -> int:
    """Do what the command line says, and return the exit code."""
    try:
        return planwave.main(words, prog_name="planwave", standalone_mode=False) or 0
    except click.ClickException as error:
        error.show()
        if "--json" in words:
            Output().json({"ok": False, "error": error.format_message()})
        return 2
    except click.Abort:
        raise KeyboardInterrupt from None
