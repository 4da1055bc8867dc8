import os
import shutil
import signal
from importlib import import_module

import pytest
from hypothesis import HealthCheck, settings

from support import Sandbox
from support.model_server import ModelServer

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("PLANWAVE_TEST_EXAMPLES", 50)),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# `nohup make test &` would pass ignored signals on to the commands that tests interrupt.
for number, handler in (signal.SIGINT, signal.default_int_handler), (signal.SIGHUP, lambda *_: 0):
    if signal.getsignal(number) is signal.SIG_IGN:
        signal.signal(number, handler)

_WITH_SDK = ("test_api_agent", "test_background", "test_mcp")


def pytest_xdist_auto_num_workers():
    """Use one more worker than there are cores, since some tests wait for a timeout."""
    return (os.cpu_count() or 1) + 1


def pytest_collection_modifyitems(items):
    """Slow tests go first, so that no worker is left with one at the end.

    Those that load a large SDK go last, since it makes every later fork slower.
    """
    items.sort(key=lambda item: not item.get_closest_marker("slow"))
    items.sort(key=lambda item: "model" in item.fixturenames or item.path.stem in _WITH_SDK)


@pytest.fixture(scope="session")
def _first_commit(tmp_path_factory):
    sandbox = Sandbox(tmp_path_factory.mktemp("first"))
    sandbox.write("README.md", "hello\n")
    sandbox.commit()
    sandbox.sh("rm .git/hooks/*.sample")
    return sandbox.root


@pytest.fixture
def box(tmp_path, _first_commit):
    """A git repository with one commit."""
    sandbox = Sandbox(tmp_path, git=False)
    shutil.copytree(_first_commit, sandbox.root, dirs_exist_ok=True, copy_function=shutil.copy)
    yield sandbox
    sandbox.close()


@pytest.fixture
def bare_folder(tmp_path):
    """A folder outside git."""
    sandbox = Sandbox(tmp_path, git=False)
    yield sandbox
    sandbox.close()


@pytest.fixture
def model(box, monkeypatch):
    """A scripted model, at which the Anthropic SDK in `box` is pointed."""
    import_module("support.quick_sdk").quicken(box, monkeypatch)  # it loads the SDK, which is slow
    with ModelServer() as server:
        box.env |= {"ANTHROPIC_BASE_URL": server.url, "ANTHROPIC_API_KEY": "dummy"}
        yield server
