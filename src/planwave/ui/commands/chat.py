import click

from planwave.ui.commands.task import plan_option
from planwave.ui.managers import user_manager


@click.command("chat")
@plan_option
@click.option("--model", metavar="M", help="[default: $MODEL_ID, or a current Claude Sonnet]")
@click.option("-y", "--yes", is_flag=True, help="Run shell commands without asking.")
def command(plan: str | None, model: str | None, yes: bool) -> None:
    """Talk to a model that manages the task graph and edits files.

    It needs the extra `planwave[api]` and ANTHROPIC_API_KEY. Set ANTHROPIC_BASE_URL to use another
    Anthropic-compatible service.

    \b
    Example:
      planwave chat --plan plan.md
    """
    from planwave.agents.builtin.model import Model
    from planwave.ui.chat import Chat

    Chat(user_manager(plan), Model(model), ask=not yes).talk()
