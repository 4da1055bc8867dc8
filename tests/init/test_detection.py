"""The setup and the gate that a project's manifests show."""

import json

import pytest

from planwave.init.detection import detect

VENV = "python3 -m venv .venv"
PYTEST = ".venv/bin/python -m pytest"
UV_PYTEST = "uv run --no-sync python -m pytest"


def package(scripts, **more):
    return json.dumps({"scripts": scripts, **more})


TESTED = package({"test": "jest"})
PROJECTS = {
    "npm": ({"package.json": TESTED, "package-lock.json": "{}"}, "npm ci", "npm run test"),
    "npm, with a placeholder for a test": (
        {"package.json": package({"test": "echo no test specified && exit 1", "build": "tsc"})},
        "npm install --no-package-lock",
        "npm run build",
    ),
    "a test that never ends": (
        {"package.json": package({"test": "jest --watch", "test:ci": "jest"}), "yarn.lock": ""},
        "yarn install",
        "yarn run test:ci",
    ),
    "a stale lock file of another manager": (
        {
            "package.json": package({"test": "jest"}, packageManager="pnpm@10.0.0"),
            "package-lock.json": "{}",
            "pnpm-lock.yaml": "",
        },
        "pnpm install --frozen-lockfile",
        "pnpm run test",
    ),
    "a pnpm workspace": (
        {
            "package.json": package({"build": "pnpm -r build"}),
            "pnpm-lock.yaml": "",
            "pnpm-workspace.yaml": "packages:\n  - packages/*\n",
            "packages/a/package.json": TESTED,
        },
        "pnpm install --frozen-lockfile",
        "pnpm run build && pnpm --recursive --if-present run test",
    ),
    "uv": (
        {
            "pyproject.toml": '[project]\n[dependency-groups]\ndev = ["ruff"]\ntests = ["pytest"]',
            "uv.lock": "",
            "tests/test_a.py": "",
        },
        "uv sync --group=tests",
        UV_PYTEST,
    ),
    "Poetry": (
        {
            "pyproject.toml": "[tool.poetry.group.test]\noptional = true\n"
            'dependencies = {pytest = "*"}',
            "tests/test_a.py": "",
        },
        f"{VENV} && . .venv/bin/activate && poetry install --with=test",
        PYTEST,
    ),
    "pip, with an extra": (
        {
            "pyproject.toml": '[project.optional-dependencies]\ndocs = []\ntest = ["pytest"]',
            "tests/test_a.py": "",
        },
        f"{VENV} && .venv/bin/pip install -e '.[test]'",
        PYTEST,
    ),
    "Django": (
        {"requirements.txt": "django\n".encode("utf-16"), "manage.py": "", "shop/tests.py": ""},
        f"{VENV} && .venv/bin/pip install -r requirements.txt",
        ".venv/bin/python manage.py test",
    ),
    "Django, with a manifest of static files": (
        {
            "requirements.txt": "django",
            "manage.py": "",
            "shop/tests.py": "",
            "shop/settings/base.py": "'whitenoise.storage.CompressedManifestStaticFilesStorage'",
        },
        f"{VENV} && .venv/bin/pip install -r requirements.txt",
        ".venv/bin/python manage.py collectstatic --noinput && .venv/bin/python manage.py test",
    ),
    "tests that pytest would not find": (
        {"requirements.txt": "flask", "tests.py": ""},
        f"{VENV} && .venv/bin/pip install -r requirements.txt pytest",
        f"{PYTEST} -o python_files='test_*.py *_test.py tests.py'",
    ),
    "a Cargo workspace": (
        {"Cargo.toml": "[workspace]", "crates/a/Cargo.toml": "[package]"},
        "cargo fetch",
        "cargo test --workspace",
    ),
    "make": ({"Makefile": "test := no\nall check: app\n\t./app\n"}, "", "make check"),
    "two stacks in folders, beside an example": (
        {
            "my api/go.mod": "",
            "web/package.json": "\ufeff" + TESTED,
            "web/package-lock.json": "{}",
            "examples/demo/package.json": TESTED,
        },
        "(cd 'my api' && go mod download) && (cd web && npm ci)",
        "(cd 'my api' && go test ./...) && (cd web && npm run test)",
    ),
    "only a manifest that git ignores": (
        {".gitignore": "tmp/\n", "tmp/package.json": TESTED},
        "",
        "",
    ),
}


@pytest.mark.parametrize(("files", "setup", "gate"), PROJECTS.values(), ids=PROJECTS)
def test_manifests_give_the_setup_and_the_gate(box, files, setup, gate):
    for path, content in files.items():
        box.write(path, content)
    assert detect(box.root)[:2] == (setup, gate)
