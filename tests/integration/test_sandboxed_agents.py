"""Each real agent, inside bubblewrap: parallel tasks, an install, a kill and a resumed session."""

import io
import json
import subprocess
import tarfile

import pytest

from support import task, wait_until

pytestmark = pytest.mark.usefixtures("sandboxed")


def pack(file, name):
    files = {
        "package.json": json.dumps({"name": name, "version": "1.0.0"}),
        "index.js": "module.exports = n => 3 * n",
    }
    with tarfile.open(file, "w:gz") as archive:
        for path, text in files.items():
            entry = tarfile.TarInfo(f"package/{path}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))


def test_a_plan_with_parallel_tasks_an_install_and_a_kill(box, agent, director):
    # Codex's own sandbox closes `box.side`, so the tasks are watched through their workspaces.
    def marked(name):
        return any(box.home.glob(f"cache/planwave/*/*/*/tree/.planwave/{name}"))

    def hold(name):
        wait = f"until [ -e {box.side}/{name}-go ]; do sleep .1; done"
        return agent.shell(f"touch .planwave/{name}; flock -s {box.side}/held sh -c '{wait}'")

    box.write("planwave.toml", "sandbox = 'on'\n")
    box.write(".gitignore", "node_modules/\n")
    box.write("package.json", '{"name": "shop"}\n')
    box.write("node_modules/.keep", "")
    pack(box.root / "triple.tgz", "triple")
    box.signal("held")
    box.plan(
        task(
            "T1", "package.json, package-lock.json", check_command="node -e 'require(\"triple\")'"
        ),
        task("T2", check_command="grep -q hello t2.txt"),
        task("T3", after="T1", check_command="grep -qx 9 t3.txt"),
    )
    box.commit()
    install = "npm install --offline --no-audit --no-fund ./triple.tgz"
    rename = "planwave task update T3 --subject Renamed"
    director.complete("T1", hold("one"), agent.shell(f"{install} && {rename}"))
    director.complete("T2", agent.write(f"{box.root}/t2.txt", "hello\n"), hold("two"))
    director.complete("T3", agent.shell("node -p 'require(\"triple\")(3)' > t3.txt"))
    run = box.start_run("--retries", "0")
    wait_until(lambda: marked("one") and marked("two"), "both agents")
    assert not box.exists("t2.txt")
    run.kill()
    box.finish(run, None)
    wait_until(lambda: not subprocess.call(["flock", "-n", box.side / "held", "true"]), "their end")

    box.signal("one-go")
    director.complete("T2")
    shown = box.run("--retries", "0", "--events", box.side / "events").output
    events = (box.side / "events").read_text()
    assert f"agent {agent.name}, resumed" in events and "cannot be resumed" not in events
    assert (box.read("t2.txt"), box.task("T3").subject) == ("hello\n", "Renamed")
    assert [path.name for path in (box.root / "node_modules").iterdir()] == [".keep"]
    assert "install your dependencies again" in shown
