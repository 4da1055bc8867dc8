"""The programs that scripts/install-agents installs, set up to talk to a ModelServer only."""

import json
import sys
from pathlib import Path
from textwrap import indent

from support.model_server import Call

PROGRAMS = Path(__file__).resolve().parents[2] / ".tools/agents/node_modules/.bin"


class RealAgent:
    """`shell`, `read`, `write` and `edit` give the calls that use this program's own tools."""

    name = ""

    def __init__(self, box, url):
        self.box = box
        self.program = box.side / "bin" / self.name
        if (PROGRAMS / self.name).exists():
            self.program.symlink_to(PROGRAMS / self.name)
        box.env |= {"TMPDIR": str(box.side / "tmp"), "npm_config_registry": url}
        (box.side / "tmp").mkdir(exist_ok=True)
        self.configure(url)

    def give_up_at_once(self):
        """Spare a test the program's own retries, where a user could."""

    def keep_trying(self):
        """Let the program retry as it does by default."""

    def save(self, path, text):
        file = self.box.home / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)


class Claude(RealAgent):
    name, key = "claude", "ANTHROPIC_API_KEY"

    def configure(self, url):
        self.box.env |= {
            self.key: "dummy",
            "ANTHROPIC_BASE_URL": url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
            "DISABLE_TELEMETRY": "1",
        }

    def give_up_at_once(self):
        self.box.env["CLAUDE_CODE_MAX_RETRIES"] = "0"

    def shell(self, command):
        return Call("Bash", {"command": command})

    def write(self, path, content):
        return Call("Write", {"file_path": path, "content": content})

    def read(self, path):
        return Call("Read", {"file_path": path})

    def edit(self, path, old, new):
        return Call("Edit", {"file_path": path, "old_string": old, "new_string": new})


class Codex(RealAgent):
    name, key = "codex", "SCRIPTED_KEY"

    def configure(self, url):
        self.box.env[self.key] = "dummy"
        # With a model that it does not know, Codex offers plain function tools.
        self.save(
            ".codex/config.toml",
            'model = "scripted"\nmodel_provider = "scripted"\n'
            "check_for_update_on_startup = false\n"
            "[analytics]\nenabled = false\n[features]\nplugins = false\n"
            # The test's home is under /tmp, and must be as closed to the sandbox as a real one.
            "[sandbox_workspace_write]\nexclude_slash_tmp = true\n"
            f'[model_providers.scripted]\nname = "scripted"\nbase_url = "{url}/v1"\n'
            f'wire_api = "responses"\nenv_key = "{self.key}"\n',
        )

    def give_up_at_once(self):
        with open(self.box.home / ".codex/config.toml", "a") as settings:
            settings.write("request_max_retries = 0\nstream_max_retries = 0\n")

    def shell(self, command):
        return Call("exec_command", {"cmd": command, "yield_time_ms": 30_000})

    def write(self, path, content):
        return self._patch(f"*** Add File: {path}\n{indent(content, '+')}")

    def read(self, path):
        return self.shell(f"cat {path}")

    def edit(self, path, old, new):
        return self._patch(f"*** Update File: {path}\n@@\n{indent(old, '-')}\n{indent(new, '+')}")

    def _patch(self, change):
        patch = f"*** Begin Patch\n{change.rstrip()}\n*** End Patch"
        return self.shell(f"apply_patch <<'PATCH'\n{patch}\nPATCH")


class Gemini(RealAgent):
    name, key = "gemini", "GEMINI_API_KEY"

    def configure(self, url):
        self.box.env |= {self.key: "dummy", "GOOGLE_GEMINI_BASE_URL": url}
        settings = {
            "model": {"name": "gemini-2.5-flash"},
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "general": {"enableAutoUpdate": False, "maxAttempts": 1},
        }
        self.save(".gemini/settings.json", json.dumps(settings))

    def keep_trying(self):
        settings = json.loads((self.box.home / ".gemini/settings.json").read_text())
        del settings["general"]["maxAttempts"]
        self.save(".gemini/settings.json", json.dumps(settings))

    def shell(self, command):
        return Call("run_shell_command", {"command": command})

    def write(self, path, content):
        return Call("write_file", {"file_path": path, "content": content})

    def read(self, path):
        if path.startswith(".planwave/"):  # as the prompt advises
            return self.shell(f"cat {path}")
        return Call("read_file", {"file_path": path})

    def edit(self, path, old, new):
        change = {"instruction": "Replace it.", "old_string": old, "new_string": new}
        return Call("replace", {"file_path": path, **change})


class Opencode(RealAgent):
    name, key = "opencode", "SCRIPTED_KEY"

    def configure(self, url):
        unwanted = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
        self.box.env |= {self.key: "dummy"} | {f"OPENCODE_DISABLE_{x}": "1" for x in unwanted}
        price = {"cost": {"input": 3, "output": 15}}
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "env": [self.key],
            "options": {"baseURL": f"{url}/v1"},
            "models": {"usual": price, "other": price},
        }
        settings = {
            "model": "scripted/usual",
            "enabled_providers": ["scripted"],
            "share": "disabled",
            "provider": {"scripted": provider},
        }
        self.save(".config/opencode/opencode.json", json.dumps(settings))

    def shell(self, command):
        return Call("bash", {"command": command})

    def write(self, path, content):
        return Call("write", {"filePath": path, "content": content})

    def read(self, path):
        return Call("read", {"filePath": path})

    def edit(self, path, old, new):
        return Call("edit", {"filePath": path, "oldString": old, "newString": new})


class Api(RealAgent):
    name, key = "api", "ANTHROPIC_API_KEY"

    def configure(self, url):
        self.program = Path(sys.executable)
        self.box.env |= {self.key: "dummy", "ANTHROPIC_BASE_URL": url}

    def shell(self, command):
        return Call("bash", {"command": command})

    def write(self, path, content):
        return Call("write_file", {"path": path, "content": content})

    def read(self, path):
        return Call("read_file", {"path": path})

    def edit(self, path, old, new):
        return Call("edit_file", {"path": path, "old_text": old, "new_text": new})


REAL_AGENTS = {kind.name: kind for kind in (Claude, Codex, Gemini, Opencode, Api)}
