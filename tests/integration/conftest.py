import os
import shutil

import pytest

from support import Sandbox
from support.director import Director
from support.model_server import ModelServer
from support.real_agents import REAL_AGENTS


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _without_skips((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _without_skips((yield))


def _without_skips(report):
    if report.skipped and os.environ.get("CI", "").lower() in ("true", "1"):
        report.outcome = "failed"
        report.longrepr = f"in CI no integration test may be skipped: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def _start_the_installed_command(monkeypatch):
    monkeypatch.setattr(Sandbox, "forks", False)


@pytest.fixture
def model():
    with ModelServer() as server:
        yield server


@pytest.fixture
def real_agent(box, model):
    """`real_agent("claude")` puts that program on `box`'s PATH, with `model` as its service."""

    def provide(name):
        agent = REAL_AGENTS[name](box, model.url)
        if not agent.program.exists():
            pytest.skip(f"{name} is not installed; run scripts/install-agents")
        return agent

    return provide


@pytest.fixture(params=REAL_AGENTS)
def agent(request, box, real_agent):
    """Each agent in turn, as the one that `box.run` uses."""
    box.agent = ["--agent", request.param]
    return real_agent(request.param)


@pytest.fixture
def director(model, agent):
    return Director(model, agent)


@pytest.fixture
def sandboxed(box):
    """Turn the sandbox on, with `box.side` open for the scripted agent's signals."""
    if not shutil.which("bwrap", path=box.env["PATH"]):
        pytest.skip("bwrap is not installed; run scripts/install-bubblewrap")
    box.write("planwave.toml", f"sandbox = 'on'\nsandbox_write = ['{box.side}']\n")
