"""Replays a repository's real commits under `--prove`, and prints the evidence that each gets.

    python bench/replay.py python|node|rust REPOSITORY REVISION SOURCE_FOLDER [COUNT]

Each commit is a plan of one task with no validation. The agent applies the commit, and names the
tests that it changes, if any. Rust's tests lie among its code, so there it names the whole suite.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

PLAN = "# Replay\n\n### T1: Apply the commit\n- **depends_on**: []\n- **status**: Not Completed\n"
AGENT = """cat >/dev/null; git apply "$PATCH" && printf '%s\\n' '- **status**: Completed' \
'- **log**: Applied it.' '- **files edited/created**: several' \
"- **check**: ${CHECK:+\\`$CHECK\\`}" >> "$PLANWAVE_TASK_FILE" """
SETUPS = {"python": "", "node": "npm install --no-save --no-audit --prefer-offline", "rust": ""}


def git(folder: Path, *arguments: str) -> str:
    return subprocess.check_output(["git", "-C", folder, *arguments], text=True)


def check_for(stack: str, project: Path, commit: str) -> str:
    if stack == "rust":
        return "cargo test --tests"
    paths = git(project, "diff", "--name-only", "--diff-filter=d", f"{commit}^", commit).split()
    if stack == "node":
        tests = [each for each in paths if re.search(r"\.test\.[cm]?[jt]s$", each)]
        return " ".join(["npx jest", *tests]) * bool(tests)
    if not (tests := [each for each in paths if re.search(r"test_\w+\.py$", each)]):
        return ""
    diff = git(project, "diff", "-U0", f"{commit}^", commit, "--", *tests)
    classes = " or ".join(sorted(set(re.findall(r"(?m)^(?:@@.*@@ |\+)class (\w+)", diff))))
    return " ".join(["python -m pytest -q", *tests, *[f"-k '{classes}'"] * bool(classes)])


def replay(stack: str, project: Path, commit: str) -> tuple[str, str]:
    """The project keeps its place, so that each commit meets the build caches of the last."""
    git(project, "checkout", "--quiet", "--force", f"{commit}^")
    git(project, "clean", "-xffdq")
    patch = project.parent / "commit.patch"
    git(project, "diff", "--binary", f"--output={patch}", f"{commit}^", commit)
    (project / "plan.md").write_text(PLAN)
    variables = {
        "PATCH": str(patch),
        "CHECK": check_for(stack, project, commit),
        "XDG_CACHE_HOME": str(project.parent / "cache"),
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    }
    options = ["--prove", "--infer-touches", "--json", "--retries", "0", "--setup", SETUPS[stack]]
    command = ["planwave", "run", "plan.md", "--agent-command", AGENT, *options]
    done = subprocess.run(command, cwd=project, env=os.environ | variables, capture_output=True)
    if not done.stdout:
        sys.exit(done.stderr.decode())
    (row,) = json.loads(done.stdout)["task_details"]
    return row.get("evidence", "failed"), row.get("evidence_detail") or row["error"]


def main(stack: str, repository: str, revision: str, source: str, count: str = "20") -> None:
    totals: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder, "project")
        subprocess.run(["git", "clone", "--quiet", repository, project], check=True)
        log = git(
            project, "log", "--no-merges", f"-{count}", "--format=%h %s", revision, "--", source
        )
        for line in log.splitlines():
            level, detail = replay(stack, project, line.split()[0])
            totals[level] += 1
            print(f"{line}\n    {level}: {detail}", flush=True)
    print(", ".join(f"{number} {level}" for level, number in totals.most_common()))


if __name__ == "__main__":
    if len(sys.argv) not in (5, 6) or sys.argv[1] not in SETUPS:
        sys.exit(__doc__)
    main(*sys.argv[1:])
