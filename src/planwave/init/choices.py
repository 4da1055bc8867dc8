"""The plans and the agents that a project could use, with the likeliest first."""

from pathlib import Path

from planwave.agents.adapters import installed

_USUAL_PLANS = (
    *("specs/*/tasks.md", ".kiro/specs/*/tasks.md", "openspec/changes/*/tasks.md"),
    *("conductor/tracks/*/plan.md", "docs/plans/*.md", "docs/superpowers/plans/*.md"),
    *(".cursor/plans/*.plan.md", ".planning/phases/*/*-PLAN.md", "thoughts/shared/plans/*.md"),
    *("plan.md", "PLAN.md", "*-plan.md", "tasks.md", "TASKS.md", "prd.json", ".tasks"),
)
_AGENTS_FILES = {
    "claude": (".claude", "CLAUDE.md"),
    "codex": (".codex",),
    "gemini": (".gemini", "GEMINI.md"),
    "opencode": (".opencode", "opencode.json"),
}


def plans_in(root: Path) -> list[str]:
    """Return the plans that lie where planning tools put them, with the latest edited first."""
    paths = (path for pattern in _USUAL_PLANS for path in sorted(root.glob(pattern)))
    # Where case is ignored, `plan.md` and `PLAN.md` are one file.
    found = {path.stat().st_ino: path for path in reversed(list(paths)) if path.exists()}
    latest_first = sorted(found.values(), key=lambda path: -path.stat().st_mtime)
    return [str(path.relative_to(root)) for path in latest_first]


def agents_for(root: Path) -> list[str]:
    """Return the installed agents. Those that have files of their own in the project come first."""

    def is_unused(name: str) -> bool:
        return not any((root / each).exists() for each in _AGENTS_FILES.get(name, ()))

    return sorted(installed(), key=is_unused)
