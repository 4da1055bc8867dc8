"""Where agents keep their sessions and logins, and the settings that lie among those.

A sandboxed agent may write the first and not the second, since settings later run unconfined.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from planwave.system.places import user_cache


class State(NamedTuple):
    folders: list[Path]
    settings: dict[str, str | None]
    """Names in the first folder. One with a text is made if it is missing, or it could be added."""


def agent_states() -> dict[str, State]:
    """Return the state of each built-in agent, by its name."""

    def folder(variable: str, usual: str, name: str = "") -> Path:
        return Path(os.environ.get(variable) or Path.home() / usual, name)

    claude = ("settings.local.json", "CLAUDE.md", "rules", "agents", "commands", "output-styles")
    codex = ("AGENTS.md", "AGENTS.override.md", "rules", "prompts", "hooks.json", "packages")
    gemini = ("GEMINI.md", "trustedFolders.json", "policies", "commands", "extensions", "agents")
    shared = ("hooks", "skills", "plugins", ".env")
    xdg = {"DATA": ".local/share", "STATE": ".local/state", "CACHE": ".cache"}
    return {
        "claude": State(
            [folder("CLAUDE_CONFIG_DIR", ".claude")],
            dict.fromkeys((*claude, *shared, "local", ".claude.json")) | {"settings.json": "{}\n"},
        ),
        "codex": State(
            [folder("CODEX_HOME", ".codex"), user_cache() / "codex-packages"],
            dict.fromkeys((*codex, *shared)) | {"config.toml": ""},
        ),
        "gemini": State(
            [folder("GEMINI_CLI_HOME", "", ".gemini")],
            dict.fromkeys((*gemini, *shared)) | {"settings.json": "{}\n"},
        ),
        "opencode": State([folder(f"XDG_{kind}_HOME", xdg[kind], "opencode") for kind in xdg], {}),
        "api": State([user_cache() / "conversations"], {}),
    }


def state_folders(kind: str) -> list[Path]:
    """Make and return a built-in agent's folders. Any other agent may call one, and gets all."""
    states = agent_states()
    own = [states[kind]] if kind in states else list(states.values())
    for folders, settings in own:
        with suppress(OSError):  # a folder is missing, or else the agent will say what it lacks
            for folder in folders if kind in states else ():
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            for name, text in settings.items():
                if text is not None and not os.path.lexists(file := folders[0] / name):
                    file.write_text(text)
    return [folder for state in own for folder in state.folders]


def settings_files() -> list[Path]:
    return [state.folders[0] / name for state in agent_states().values() for name in state.settings]
