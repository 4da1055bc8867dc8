"""Renews docs/images from a run of the demo's plan. It needs tmux and Chromium.

Run it as `.venv/bin/python examples/demo/screenshots.py`.
"""

import io
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

DEMO = Path(__file__).resolve().parent
IMAGES = DEMO.parents[1] / "docs/images"
COLUMNS = 112
PAGE = """<meta charset="utf-8">
<body style="margin:14px;background:{background};color:{foreground}">
<pre style="margin:0;font:14px/19px 'DejaVu Sans Mono',monospace">{code}</pre>"""


class Terminal:
    """A shell in a tmux server of its own."""

    def __init__(self, scratch: Path, project: Path) -> None:
        self._socket = scratch / "tmux"
        settings = (f"XDG_CACHE_HOME={scratch}/cache", "DEMO_SECONDS=4", "PS1=$ ", "LANG=C.UTF-8")
        path = f"PATH={Path(sys.executable).parent}:{os.environ['PATH']}"
        shell = ("env", "-i", f"HOME={scratch}", "TERM=xterm-256color", path, *settings, "sh")
        self.tmux("new-session", "-d", "-x", str(COLUMNS), "-y", "60", "-c", str(project), *shell)
        self.wait_for("$")

    def tmux(self, *arguments: str) -> str:
        command = ["tmux", "-u", "-f", os.devnull, "-S", str(self._socket), *arguments]
        return subprocess.check_output(command, text=True)

    def wait_for(self, *texts: str) -> Text:
        """Return the screen once it shows all of these texts."""
        for _ in range(600):
            screen = Text.from_ansi(self.tmux("capture-pane", "-p", "-e").rstrip())
            if all(text in f"{screen.plain}\0" for text in texts):
                return screen
            time.sleep(0.2)
        sys.exit(f"the terminal never showed {texts}:\n{screen.plain}")

    def type(self, command: str) -> None:
        self.tmux("send-keys", command, "Enter")
        time.sleep(0.5)

    def run(self, command: str) -> Text:
        self.type(command)
        return self.wait_for("$\0")


def photograph(page: Path, name: str, width: int, height: int) -> None:
    flags = ["--headless", "--no-sandbox", "--hide-scrollbars", f"--window-size={width},{height}"]
    flags += [f"--user-data-dir={page.parent}/chromium", f"--screenshot={IMAGES / name}"]
    subprocess.run(["chromium", *flags, page.as_uri()], check=True, capture_output=True)


def photograph_screen(screen: Text, page: Path, name: str) -> None:
    console = Console(record=True, width=COLUMNS, file=io.StringIO())
    console.print(screen, soft_wrap=True)
    page.write_text(console.export_html(theme=MONOKAI, code_format=PAGE, inline_styles=True))
    photograph(page, name, round(COLUMNS * 8.43) + 28, len(screen.plain.splitlines()) * 19 + 28)


def main(scratch: Path) -> None:
    project, page = shutil.copytree(DEMO / "project", scratch / "tally"), scratch / "page.html"
    shutil.copy(DEMO / "agent.sh", project)
    terminal = Terminal(scratch, project)
    try:
        terminal.run("git init -q && planwave init plan.md --agent-command ./agent.sh; clear")
        terminal.type("planwave run")
        live = terminal.wait_for("T1: proven", "Working on T2", "Working on T4", " 2s ")
        photograph_screen(live, page, "live.png")
        terminal.wait_for("tasks complete", "$\0")
        terminal.run(f"planwave report -o {page}")
        photograph(page, "report.png", 1080, 1400)
        terminal.run("planwave answer T3 'Draw them with *' && planwave run; clear")
        terminal.run("planwave undo T6")
        photograph_screen(terminal.run("planwave status"), page, "undo.png")
    finally:
        terminal.tmux("kill-server")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
