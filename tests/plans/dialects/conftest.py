import pytest

from planwave.plans.open import open_store


@pytest.fixture
def read(tmp_path):
    """Reads a text as a plan, by default from a path that hints at no tool."""

    def reading(text, name="some.md", plan_format=""):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        return open_store(path, plan_format).read()

    return reading
