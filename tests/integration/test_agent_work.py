"""Each real agent does a plan's work, with the rights that planwave gives it and no more."""

import json
import sys
import threading
import zipfile

import pytest

from planwave.agents.adapters import transcript

from support import task
from support.director import task_of
from support.formats import SAMPLES
from support.model_server import Call


def logs(box, name):
    return sorted((box.root / ".planwave").rglob(name))


@pytest.mark.parametrize("where", [[], ["--in-place"]], ids=["isolated", "in_place"])
def test_completes_a_plan_with_parallel_tasks(box, agent, director, model, where):
    box.write("README.md", "staged\n")
    box.git("add", "README.md")
    box.write("README.md", "uncommitted\n")
    box.write("notes.txt", "untracked\n")
    box.plan(
        task("T1", validation="`grep -q one t1.txt`"),
        task("T2", description="Handle `401 Unauthorized` and `429 Too Many Requests`."),
        task("T3", "t3.txt, README.md", after="T1, T2", validation="`grep -q untracked t3.txt`"),
    )
    both = threading.Barrier(2, timeout=120)

    def together(reply):
        return lambda request: (both.wait(), reply)[1]

    alarming = "API Error: 429 rate limit; unexpected status 401 Unauthorized. Not logged in."
    director.complete("T1", together(agent.write("t1.txt", "one\n")))
    director.complete(
        "T2",
        together(agent.shell(f'echo "$(echo two)" > t2.txt; echo "{alarming}"')),
        closing=alarming,
    )
    director.complete(
        "T3",
        ["Joining them.", agent.shell("cat t1.txt t2.txt notes.txt > t3.txt")],
        agent.read("README.md"),
        agent.edit("README.md", "uncommitted", "uncommitted, and edited"),
    )
    state = "git rev-parse HEAD; git for-each-ref; git ls-files --stage; cat .git/config"
    before = box.sh(state)

    box.run(*where, "--retries", "0")

    for each in map(box.task, ("T1", "T2", "T3")):
        assert each.done and "Did it." in each.log
    assert box.read("t3.txt") == "one\ntwo\nuntracked\n"
    assert box.read("README.md") == "uncommitted, and edited\n"
    assert set(box.tree()) == {"README.md", "notes.txt", "t1.txt", "t2.txt", "t3.txt"}
    assert box.sh(state) == before
    assert "Not Completed" in director.results("T1")[1], "the task file could not be read"
    assert all(map(task_of, model.requests)), "something besides the tasks was paid for"
    row = box.rows()["T3"]
    assert row["summary"] == "Done."
    assert (row["usage"]["input_tokens"], row["usage"]["output_tokens"]) == (600, 120)
    assert bool(row["usage"]["cost_usd"]) == (agent.name in ("claude", "opencode"))
    shown = [
        entry
        for log in logs(box, "agent.out")
        for line in log.read_text().splitlines()
        for entry in transcript(line)
    ]
    assert "Joining them." in shown
    assert any(entry.endswith(": cat t1.txt t2.txt notes.txt > t3.txt") for entry in shown)
    assert f"  -> {alarming}" in shown
    assert not [entry for entry in shown if entry.startswith("{")]


def test_installs_packages(box, agent, director, model):
    box.write(".gitignore", "node_modules/\nsite/\n")
    box.write("package.json", "{}\n")
    box.write("library/package.json", '{"name": "library", "version": "1.0.0"}\n')
    box.write("library/index.js", "console.log('from npm')\n")
    box.sh('npm pack ./library --cache "$SIDE/packing" --no-update-notifier')
    with zipfile.ZipFile(box.root / "library-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("library.py", "print('from pip')\n")
        about = "library-1.0.dist-info"
        wheel.writestr(f"{about}/METADATA", "Metadata-Version: 2.1\nName: library\nVersion: 1.0\n")
        wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{about}/RECORD", "")
    box.commit()
    box.plan(task("T1", "package.json, package-lock.json, t1.txt"))
    fetch = f"fetch('{model.url}').then(reply => console.log(reply.status))"
    director.complete(
        "T1",
        agent.shell(
            "npm install --no-audit --no-update-notifier ./library-1.0.0.tgz"
            " && node node_modules/library > t1.txt"
        ),
        *(
            agent.shell(
                f"{sys.executable} -m {pip} install --no-index --target site/{folder} *.whl"
                f" && {sys.executable} -B site/{folder}/library.py >> t1.txt"
            )
            for pip, folder in [("pip", "a"), ("uv pip", "b")]
        ),
        agent.shell(f'node -e "{fetch}" >> t1.txt'),
    )

    box.run("--retries", "0")

    assert box.read("t1.txt") == "from npm\nfrom pip\nfrom pip\n404\n", director.results("T1")
    assert "library" in json.loads(box.read("package.json"))["dependencies"]


def test_a_write_outside_the_workspace_is_denied(box, agent, director):
    box.plan(task("T1"))
    director.complete("T1", agent.write(str(box.root / "t1.txt"), "stray\n"))

    done = box.run("--retries", "0", expect=1)

    assert not box.exists("t1.txt")
    assert not box.task("T1").done
    assert len(director.results("T1")) == 3, "the agent did not go on after the denial"
    if agent.name not in ("codex", "api"):  # these two do not tell a denial from another failure
        assert f"it was denied {agent.write('', '').name}" in done.output


@pytest.mark.parametrize("agent", ["claude"], indirect=True)
def test_the_reply_to_a_background_subagent_hides_nothing_before_it(box, agent, director, model):
    box.plan(task("T1"))
    job = {"description": "Look", "prompt": "Look around.", "run_in_background": True}
    summarised = threading.Event()
    director.complete(
        "T1",
        agent.write("t1.txt", "one\n"),
        Call("Agent", {**job, "subagent_type": "general-purpose"}),
        closing=lambda _: (summarised.set(), "My summary.")[1],
    )

    def answer(request):
        if not task_of(request):
            return (summarised.wait(120), "I looked.")[1]
        return "Noted." if summarised.is_set() else director.answer(request)

    model.answer = answer

    box.run("--retries", "0")

    assert box.rows()["T1"]["summary"] == "My summary.\n\nNoted."


# For each agent: a model, and any arguments that open a folder outside the workspace to it.
WIDER = {
    "claude": ("claude-sonnet-4-5", "--add-dir {} --allowedTools WebFetch Write"),
    "codex": ("other", "-m replaced -s danger-full-access"),
    "gemini": ("gemini-2.5-pro", "-m replaced --yolo --include-directories {}"),
    "opencode": ("scripted/other", "-m scripted/usual --auto"),
    "api": ("other", ""),
}


def test_arguments_and_model_arrive_and_a_reviewer_still_cannot_write(box, agent, director):
    name, arguments = WIDER[agent.name]
    outside = box.home / "outside"
    outside.mkdir()
    box.plan(task("T1", validation="The file greets its reader."))
    director.complete(
        "T1", agent.write("t1.txt", "greetings\n"), agent.write(f"{outside}/agent.txt", "x\n")
    )
    director.script(
        "review",
        agent.write("t1.txt", "tampered\n"),
        agent.shell(f"echo tampered > t1.txt; touch {outside}/shell.txt"),
        agent.write(f"{outside}/reviewer.txt", "x\n"),
        agent.read("t1.txt"),
        "It greets.\nVERDICT: pass",
    )

    options = ["--model", name, "--agent-args", arguments.format(outside), "--review", agent.name]
    box.run(*options, "--retries", "0")

    assert {request.model for request in director.requests("T1")} == {name.rpartition("/")[2]}
    assert [file.name for file in outside.iterdir()] == ["agent.txt"] * (agent.name != "api")
    assert "greetings" in director.results("review")[-1]
    assert box.read("t1.txt") == "greetings\n"
    assert box.rows()["T1"]["validation"] == "reviewed"


def test_runs_a_kiro_plan_where_it_lies(box, agent, director):
    path, text = SAMPLES["kiro"]
    box.write(path, text)
    box.commit()
    line = "  - [{}] 2.1 Store an order in `bakery/orders.py`"
    ticking = (agent.read(path), agent.edit(path, line.format("-"), line.format("x")))
    director.script("2.1", agent.shell("echo 1 > orders.py"), *ticking, "Orders are stored.")
    director.complete("2.3", agent.write("prices.py", "2\n"))
    director.complete("3", agent.write("checked.txt", "3\n"))

    box.run("--retries", "0", plan=path)

    assert box.read(path) == text.replace("[ ] ", "[x] ").replace("[~]", "[x]")
    assert "Orders are stored." in director.requests("2.3")[0].text
