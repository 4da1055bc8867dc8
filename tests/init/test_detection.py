"""The setup and the gate that a project's manifests show."""

import json

import pytest

from planwave.init.detection import detect
from planwave.init.scripts import scripts_that_test

VENV = "python3 -m venv .venv"
PYTEST = ".venv/bin/python -m pytest"
UV_PYTEST = "uv run --no-sync python -m pytest"


def package(scripts, **more):
    return json.dumps({"scripts": scripts, **more})


TESTED = package({"test": "jest"})
BUILT = package({"test": "jest", "build": "tsc"}, name="b", main="./dist/index.js")
NPM = "npm install --no-package-lock"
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
            "packages/a/package.json": BUILT,
        },
        "pnpm install --frozen-lockfile",
        "pnpm run build && pnpm --recursive --if-present run test",
    ),
    "a workspace whose members need no build": (
        {
            "package.json": package({"test": "jest", "build": "next build"}, workspaces=["*"]),
            "a/package.json": package({}, main="./index"),
            "a/index.js": "",
        },
        NPM,
        "npm run test",
    ),
    "members that build after those they import": (
        {
            "package.json": package({}, workspaces={"packages": ["libs/*"]}),
            "libs/a/package.json": package({"build": "tsc"}, dependencies={"b": "*"}),
            "libs/b/package.json": BUILT,
        },
        NPM,
        "npm run build --if-present --workspace=libs/b --workspace=libs/a"
        " && npm run test --workspaces --if-present",
    ),
    "a member with a placeholder for a test": (
        {
            "package.json": "{}",
            "pnpm-workspace.yaml": "packages:\n- 'libs/*' # ours\n- '!libs/c'\ncatalog:\n  a: 1",
            "libs/a/package.json": TESTED,
            "libs/b/package.json": package({"test": "echo Error: no test specified && exit 1"}),
            "libs/c/package.json": TESTED,
        },
        "pnpm install",
        "(cd libs/a && pnpm run test)",
    ),
    "tests that import the build": (
        {
            "package.json": BUILT,
            "test/a.js": "require('../dist/index.js')",
        },
        NPM,
        "npm run build && npm run test",
    ),
    "a test script that calls another folder": (
        {"package.json": package({"test": "cd api && npm test"}), "api/package.json": TESTED},
        f"{NPM} && (cd api && {NPM})",
        "npm run test",
    ),
    "a root that only builds, above a folder with tests": (
        {"package.json": package({"build": "tsc"}), "api/package.json": TESTED},
        f"{NPM} && (cd api && {NPM})",
        "(cd api && npm run test)",
    ),
    "a uv workspace": (
        {
            "pyproject.toml": '[tool.uv.workspace]\nmembers = ["libs/*"]',
            "libs/a/pyproject.toml": '[project.optional-dependencies]\ntest = ["pytest"]',
            "libs/a/tests/test_a.py": "",
            "libs/b/pyproject.toml": "[project]",
            "libs/b/tests/test_a.py": "",
        },
        "uv sync --all-packages --extra=test",
        f"(cd libs/a && {UV_PYTEST}) && (cd libs/b && {UV_PYTEST})",
    ),
    "a uv workspace that says where its tests are": (
        {
            "pyproject.toml": '[tool.uv.workspace]\nmembers = ["a"]\n'
            '[tool.pytest]\ntestpaths = ["a"]',
            "a/pyproject.toml": "[project]",
            "a/tests/test_a.py": "",
        },
        "uv sync --all-packages && uv pip install pytest",
        UV_PYTEST,
    ),
    "a Python project with a benchmark and a project inside": (
        {
            **dict.fromkeys(["setup.py", "tests/test_a.py", "bench/test_speed.py"], ""),
            **dict.fromkeys(["plugin/setup.py", "plugin/test_b.py"], ""),
        },
        f"{VENV} && .venv/bin/pip install -e . pytest"
        f" && (cd plugin && {VENV} && .venv/bin/pip install -e . pytest)",
        f"{PYTEST} --ignore=plugin --ignore=bench && (cd plugin && {PYTEST})",
    ),
    "dependencies that only tox knows": (
        {
            "setup.py": "setup(extras_require={'fast': ['a'], 'toml': ['b'], 'gui': ['c']})",
            "tox.ini": "[testenv]\nextras = fast\ndeps =\n pytest>=8 # new\n old: six\n"
            " -r{toxinidir}/ci.txt",
            "ci.txt": "",
            "test_a.py": "import toml",
        },
        f"{VENV} && .venv/bin/pip install -e '.[fast,toml]' -r ci.txt 'pytest>=8'",
        PYTEST,
    ),
    "dependencies that only Hatch knows": (
        {
            "pyproject.toml": '[project]\n[tool.hatch.envs.test]\ndependencies = ["pytest-mock"]',
            "test_a.py": "",
        },
        f"{VENV} && .venv/bin/pip install -e . pytest-mock",
        PYTEST,
    ),
    "a project that tests with all its extras": (
        {
            "pyproject.toml": '[project.optional-dependencies]\na = ["pytest"]\nb = []\ndocs = []',
            "uv.lock": "",
            "justfile": "sync:\n\tuv sync --all-extras",
            "test_a.py": "",
        },
        "uv sync --extra=a --extra=b",
        UV_PYTEST,
    ),
    "a project that runs unittest": (
        {
            "setup.py": "",
            "tox.ini": "[testenv]\ncommands = coverage run -m unittest discover {toxinidir}/tests",
            "tests/test_a.py": "",
        },
        f"{VENV} && .venv/bin/pip install -e .",
        ".venv/bin/python -m unittest discover tests",
    ),
    "a reusable Django app": (
        {"setup.py": "", "tests/settings.py": "INSTALLED_APPS = []", "tests/test_a.py": ""},
        f"{VENV} && .venv/bin/pip install -e .",
        ".venv/bin/python -m django test --settings=tests.settings",
    ),
    "Go modules inside a module": (
        dict.fromkeys(["go.mod", "a/go.mod", "a/b/go.mod", "a/b/b_test.go", "tools/go.mod"], ""),
        "go mod download && (cd a && go mod download) && (cd a/b && go mod download)",
        "go test ./... && (cd a && go test ./...) && (cd a/b && go test ./...)",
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


@pytest.mark.parametrize(
    ("scripts", "chosen"),
    [
        ({"test": "npm run format && npm run unit", "format": "", "unit": ""}, ["unit"]),
        ({"test": "xo && ava"}, ["test"]),
        ({"test": "xo && ava", "test:src": "ava"}, ["test:src"]),
        ({"test": "run-s test:*", "test:lint": "", "test:spec": ""}, ["test:spec"]),
        ({"test": "pnpm run '/^test:.*/'", "test:size": "", "test:a": ""}, ["test:a"]),
        ({"test": "npm run spec", "spec": "", "posttest": "npx npm audit"}, ["spec"]),
        ({"test": "yarn types && yarn spec", "types": "", "spec": ""}, ["test"]),
        ({"test": "yarn lint && yarn build", "lint": "", "build": ""}, ["test"]),
    ],
)
def test_steps_that_do_not_test_are_left_out_where_scripts_allow_it(scripts, chosen):
    assert scripts_that_test(scripts) == chosen
