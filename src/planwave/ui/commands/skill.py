import re
from importlib.resources import files
from pathlib import Path

import click

from planwave.graph.errors import PlanwaveError
from planwave.system import disk
from planwave.system.places import project_root
from planwave.ui.output import Output

_NAME = "parallel-task"
_FOLDERS = (".claude/skills", ".agents/skills")
_FILES = ("SKILL.md", "agents/openai.yaml")


@click.group("skill")
def command() -> None:
    """Teach your coding agent to run a plan when you ask it to.

    \b
    Example:
      planwave skill install
    """


@command.command("install")
@click.option("--user", is_flag=True, help="Install it in your home folder, for every project.")
@click.option("--force", is_flag=True, help="Replace files that differ, keeping each as NAME.bak.")
def install(user: bool, force: bool) -> None:
    """Write the parallel-task skill into .claude/skills and .agents/skills.

    \b
    Example:
      planwave skill install --user
    """
    base = Path.home() if user else project_root(Path.cwd())
    source = files("planwave.ui") / "skill"
    # People link one of these folders to the other. Claude's copy then wins, as it comes last.
    wanted = {
        (base / folder / _NAME / name).resolve(): _for_folder(folder, (source / name).read_bytes())
        for folder in reversed(_FOLDERS)
        for name in _FILES
    }
    present = {path: disk.read_bytes(path) for path in wanted if path.exists()}
    differing = [path for path in present if present[path].replace(b"\r\n", b"\n") != wanted[path]]
    if differing and not force:
        raise PlanwaveError(
            f"{disk.shown(differing[0])}: differs from this version of the skill; "
            f"pass --force to replace it and keep the old file as a backup"
        )
    out = Output()
    for path in differing:
        backup = path.with_name(f"{path.name}.bak")
        while backup.exists():
            backup = backup.with_name(f"{backup.name}.bak")
        disk.replace(backup, present[path])
        out.line(f"Kept the old file as {disk.shown(backup)}")
    for path in [*differing, *(wanted.keys() - present.keys())]:
        with disk.writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
        disk.replace(path, wanted[path])
    for folder in _FOLDERS:
        out.line(f"Installed {disk.shown(base / folder / _NAME)}")
    out.line(f"In a new session of your agent, type /{_NAME} plan.md (in Codex: ${_NAME} plan.md).")


def _for_folder(folder: str, text: bytes) -> bytes:
    """Leave out the keys that only Claude Code knows, as the standard's validator rejects them."""
    if folder.startswith(".claude/"):
        return text
    return re.sub(rb"(?m)^(?:argument-hint|disable-model-invocation):.*\n", b"", text)
