"""Paths from `location`, as people write it."""

import pytest

from planwave.plans.inference import infer_paths
from planwave.plans.scope import Scope


@pytest.fixture
def scope(tmp_path):
    (tmp_path / "shop/src").mkdir(parents=True)
    return Scope(tmp_path.resolve() / "shop")


@pytest.mark.parametrize(
    ("location", "paths"),
    [
        ("src/a.py, docs/", ["src/a.py", "docs/"]),
        ("`src/a.py` (new), and perhaps `b.py` for the tests", ["src/a.py", "b.py"]),
        ("src/a.py (new)", ["src/a.py"]),
        ("`src/a.py:12-40`, `c.py::test_it`, src/b.py:7", ["src/a.py", "c.py", "src/b.py"]),
        ("src", ["src"]),
        ("`src/{a, b}.py`", ["src/{a,b}.py"]),
        ("- `a.py`\n- [b](src/b.py#L3)", ["a.py", "src/b.py"]),
        ("`app/[id]/page.tsx`, app/(shop)/page.tsx", ["app/[id]/page.tsx", "app/(shop)/page.tsx"]),
        ("/Users/someone/code/shop/lib/a.py", ["lib/a.py"]),
        ("`/home/someone/other-name/src/a.py`", ["src/a.py"]),
        ("`C:\\code\\shop\\src\\a.py`", ["src/a.py"]),
        ("`源/文件.py`、`b.py`", ["源/文件.py", "b.py"]),
        ("the read/write path, e.g. https://example.invalid/a", []),
    ],
)
def test_usable_paths(scope, location, paths):
    assert infer_paths(location, scope) == (paths, [])


@pytest.mark.parametrize("path", ["/etc/hosts.conf", "../other/a.py", ".git/config", "~/x/y.md"])
def test_the_rest_is_left_out_with_a_reason(scope, path):
    paths, (reason,) = infer_paths(f"`{path}`, `a.py`", scope)
    assert paths == ["a.py"]
    assert reason.startswith(path)
