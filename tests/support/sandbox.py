import atexit
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from planwave import TaskManager

from support.forking import forked
from support.plans import plan_of

BIN = Path(sys.executable).parent

AGENT = r"""
# The scripted agent. It runs the task's own script, or else writes <id>.txt and reports.
set -e
id=$PLANWAVE_TASK_ID
cat > "$SIDE/prompt.$id.$PLANWAVE_ATTEMPT"
echo "$id" >> "$SIDE/calls"
report() {  # [log] [files] [status]
  { sed '/^- \*\*status\*\*: Not Completed$/,$d' "$PLANWAVE_TASK_FILE"
    printf -- '- **status**: %s\n- **log**: %s\n- **files edited/created**: %s\n' \
      "${3-Completed}" "${1-Did $id.}" "${2-some files}"
  } > "$PLANWAVE_TASK_FILE.new"
  mv "$PLANWAVE_TASK_FILE.new" "$PLANWAVE_TASK_FILE"
}
work() {
  local name
  case $id in T[0-9] | T[0-9][0-9]) name=t${id#T} ;; *) name=$(tr A-Z a-z <<< "$id") ;; esac
  echo "$id" >> "$name.txt"
}
signal() { : >> "$SIDE/$1"; }
wait_for() { for _ in $(seq 3000); do "$@" && return; sleep 0.02; done; exit 99; }
await() { wait_for test -e "$SIDE/$1"; }
if [ -f "$SIDE/script.$id" ]; then . "$SIDE/script.$id"; else work; report; fi
"""


def wait_until(condition, what="the condition"):
    """The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + 90
    while (began := time.monotonic()) < deadline:
        if result := condition():
            return result
        time.sleep(max(0.02, time.monotonic() - began))  # a slow look must not starve the run
    raise AssertionError(f"gave up waiting for {what}")


def alive(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def kill_watchdog(run):
    """End a run's watchdog, so that its commands outlive a kill and are left to the next run."""

    def watchdogs():
        with suppress(psutil.NoSuchProcess):
            children = psutil.Process(run.pid).children()
            return [each for each in children if "planwave.system.watchdog" in each.cmdline()]

    for each in wait_until(watchdogs, "the watchdog"):
        each.kill()


@cache
def _system_tools():
    """Links to the machine's programs, so that no test can ever find an agent that it has."""
    folder = Path(tempfile.mkdtemp(prefix="planwave-tools-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    found = {path.name: path for top in ("/bin", "/usr/bin") for path in Path(top).iterdir()}
    for name in ("git", "git-lfs", "node", "npm", "make", "tmux"):
        found[name] = shutil.which(name)
    if (bwrap := Path(__file__).parents[2] / ".tools/bubblewrap/bin/bwrap").exists():
        found["bwrap"] = bwrap  # the system's may be too old for overlays
    for name, path in found.items():
        if path and name not in ("claude", "codex", "gemini", "opencode", "planwave"):
            (folder / name).symlink_to(path)
    return folder


class Sandbox:
    """A scratch project, with a home and a cache of its own. `side` is outside the project."""

    forks = "PLANWAVE_TEST_NO_FORK" not in os.environ

    def __init__(self, base: Path, *, git=True):
        base = base.resolve()
        self.root, self.home, self.side = base / "project", base / "home", base / "side"
        for folder in (self.root, self.home, self.side):
            folder.mkdir(parents=True)
        (self.home / ".gitconfig").write_text(
            "[user]\nname = Test\nemail = test@example.invalid\n"
            '[init]\ndefaultBranch = main\n[protocol "file"]\nallow = always\n'
            "[maintenance]\nauto = false\n"  # it would change `.git` behind a test's back
        )
        (self.side / "agent.sh").write_text(AGENT)
        self.agent = ["--agent-command", 'bash "$SIDE/agent.sh"']
        self.env = {
            "PATH": f"{self._own_tools()}:{BIN}:{_system_tools()}",
            "HOME": str(self.home),
            "XDG_CACHE_HOME": str(self.home / "cache"),
            "GIT_CONFIG_NOSYSTEM": "1",
            "LANG": "C.UTF-8",
            "SIDE": str(self.side),
        }
        self.started = []
        if git:
            self.git("init", "-q")

    def _own_tools(self):
        """Where a test puts programs of its own."""
        (self.side / "bin").mkdir()
        return self.side / "bin"

    def write(self, path, content):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file

    def read(self, path):
        return (self.root / path).read_bytes().decode()

    def exists(self, path):
        return os.path.lexists(self.root / path)

    def plan(self, *blocks):
        return self.write("plan.md", plan_of(*blocks))

    def script(self, task_id, text):
        """What the agent does for this task. See AGENT for the functions that it can call."""
        (self.side / f"script.{task_id}").write_text(text)

    def signal(self, name):
        (self.side / name).touch()

    def await_signal(self, name):
        wait_until((self.side / name).exists, name)

    def prompt(self, task_id, attempt=1):
        return (self.side / f"prompt.{task_id}.{attempt}").read_text()

    def calls(self):
        """The tasks for which the agent was started, in order."""
        file = self.side / "calls"
        return file.read_text().split() if file.exists() else []

    def sh(self, command):
        return self._checked(["bash", "-ec", command])

    def git(self, *arguments):
        return self._checked(["git", *arguments])

    def commit(self):
        self.sh("git add -A && git commit -qm work --allow-empty")

    def _checked(self, command):
        done = subprocess.run(command, cwd=self.root, env=self.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def start(self, *arguments, cwd=None, program=(BIN / "planwave",), **options):
        streams = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
        }
        command = [*program, *map(str, arguments)]
        if self.forks and "preexec_fn" not in options:
            options["preexec_fn"] = forked(command, self.env)
        process = subprocess.Popen(
            command,
            cwd=cwd or self.root,
            env=self.env,
            text=True,
            start_new_session=True,
            **(streams | options),
        )
        self.started.append(process)
        return process

    def finish(self, process, expect=0):
        """The result has `.stdout`, `.stderr`, `.returncode` and, for both streams, `.output`."""
        stdout, stderr = process.communicate(timeout=300)
        done = subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)
        done.output = (stdout or "") + (stderr or "")
        assert "Traceback" not in (stderr or ""), done.output
        assert expect is None or done.returncode == expect, done.output
        return done

    def planwave(self, *arguments, expect=0, **options):
        return self.finish(self.start(*arguments, **options), expect)

    def json(self, *arguments, expect=0):
        return json.loads(self.planwave(*arguments, "--json", expect=expect).stdout)

    def start_run(self, *arguments, plan="plan.md", **options):
        return self.start("run", plan, *self.agent, *arguments, **options)

    def run(self, *arguments, expect=0, **options):
        return self.finish(self.start_run(*arguments, **options), expect)

    def summary(self):
        return json.loads(self.read("plan_execution_summary.json"))

    def rows(self):
        return {row["id"]: row for row in self.summary()["task_details"]}

    def statuses(self):
        return {task_id: row["status"] for task_id, row in self.rows().items()}

    def task(self, task_id, plan="plan.md"):
        return TaskManager(self.root / plan, root=self.root).get(task_id)

    def tree(self, *, records=False):
        """Every file of the user's. The plan and the summary are left out unless asked for."""
        skipped = {".git", ".planwave"}
        skipped |= set() if records else {"plan.md", "plan_execution_summary.json"}
        return {
            str(path.relative_to(self.root)): (
                os.readlink(path)
                if path.is_symlink()
                else (path.read_bytes(), bool(path.stat().st_mode & 0o100))
            )
            for path in self.root.rglob("*")
            if not skipped & set(path.relative_to(self.root).parts)
            and (path.is_symlink() or path.is_file())
        }

    def git_folder(self):
        """Every byte of the user's git folder."""
        files = (path for path in (self.root / ".git").rglob("*") if path.is_file())
        return {str(path): path.read_bytes() for path in files}

    def close(self):
        for process in self.started:
            if process.poll() is None:
                process.terminate()
                process.communicate(timeout=60)
