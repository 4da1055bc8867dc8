"""Reads the setup and the gate of an npm, pnpm, Yarn or Bun project."""

import posixpath
import re
import shlex
from typing import Any

from planwave.init.folders import Folder, Part, is_member, strings, table, within
from planwave.init.scripts import builds, scripts_that_test, usable_scripts
from planwave.workspace.lockfiles import LOCK_FILES

_MANIFEST = "package.json"
_MANAGERS = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
    "npm-shrinkwrap.json": "npm",
    "pnpm-workspace.yaml": "pnpm",
}
_WITHOUT_TESTS = ("typecheck", "type-check", "check", "build")
_TEST_FILES = ("test*.[jt]s", "test*.[cm][jt]s", "*.test.*", "*.spec.*", "*__tests__/*")


def node_part(folder: Folder) -> Part | None:
    if _MANIFEST not in folder.files:
        return None
    package = folder.json(_MANIFEST)
    manager, scripts = _manager(folder, package), usable_scripts(package)
    patterns = _member_patterns(folder, package)
    inner = {folder.way_to(each): each for each in folder.projects(_MANIFEST)}
    members = {path: each for path, each in inner.items() if is_member(path, patterns)}

    def run(names: list[str]) -> str:
        return " && ".join(f"{manager} run {shlex.quote(name)}" for name in names)

    tests = scripts_that_test(scripts)
    gate = run(tests) or _in_members(folder, manager, members, "test")
    # Members import each other's built files, and a new workspace has none.
    needs_build = any(map(_lacks_entry, members.values())) or _tests_import_build(folder)
    if gate and needs_build and not builds(tests, scripts):
        own = run(["build"] * ("build" in scripts))
        if build := own or _in_members(folder, manager, members, "build"):
            gate = f"{build} && {gate}"
    setup = [_install(folder, manager)]
    if not patterns and gate:  # a test script may hand over to folders with their own packages
        called = re.findall(r"(?:cd|--prefix|--cwd|--dir|-C)[ =](?:\./)?([\w./-]*\w)", str(scripts))
        setup += [
            within(path, _install(each, _manager(each, each.json(_MANIFEST))))
            for path, each in inner.items()
            if path in called
        ]
    elif not patterns and any("test" in _scripts_of(each) for each in inner.values()):
        return Part(_MANIFEST, setup[0], "")  # so that those folders give the gate
    gate = gate or run([name for name in _WITHOUT_TESTS if name in scripts][:1])
    return Part(_MANIFEST, " && ".join(setup), gate, bool(patterns))


def _manager(folder: Folder, package: dict[str, Any]) -> str:
    wanted = table(package, "devEngines", "packageManager").get("name")
    named = str(package.get("packageManager", wanted)).partition("@")[0]
    shown = (manager for file, manager in _MANAGERS.items() if file in folder.files)
    return named if named in _MANAGERS.values() else next(shown, "npm")


def _install(folder: Folder, manager: str) -> str:
    for file in folder.files & LOCK_FILES.keys():
        if _MANAGERS.get(file) == manager:
            return LOCK_FILES[file].install
    return f"{manager} install" + " --no-package-lock" * (manager == "npm")


def _scripts_of(folder: Folder) -> dict[str, str]:
    return usable_scripts(folder.json(_MANIFEST))


def _member_patterns(folder: Folder, package: dict[str, Any]) -> list[str]:
    text = re.sub(r"#.*", "", folder.text("pnpm-workspace.yaml"))
    if listed := re.search(r"(?ms)^packages:(.*?)(?=^\w|\Z)", text):
        return re.findall(r"[!\w.*@][^\s'\",\]]*", listed[1])
    given = package.get("workspaces")
    return strings(table(given).get("packages", given))


def _lacks_entry(folder: Folder) -> bool:
    """Whether a package names a file to import or run that only a build would make."""
    package = folder.json(_MANIFEST)
    entries = strings([package.get(key) for key in ("main", "module", "exports", "bin")])
    return any(not folder.matching(posixpath.normpath(entry) + "*") for entry in entries)


def _tests_import_build(folder: Folder) -> bool:
    texts = map(folder.text, folder.matching(*_TEST_FILES))
    found = {name for text in texts for name in re.findall(r"""["'](?:\.\.?/)+(\w*)""", text)}
    built = found & {"dist", "build", "lib", "out"}
    return any(not folder.matching(f"{name}[/.]*", f"*/{name}[/.]*") for name in built)


def _in_members(folder: Folder, manager: str, members: dict[str, Folder], script: str) -> str:
    """Return a command that runs a script in each member that has it."""
    having = [path for path, each in members.items() if script in _scripts_of(each)]
    named = [each for each in members.values() if script in table(each.json(_MANIFEST), "scripts")]
    if not having:
        return ""
    if script == "test" and len(named) > len(having):  # a placeholder would fail them all
        return " && ".join(within(path, f"{manager} run test") for path in having)
    if manager == "yarn" and "__metadata:" in folder.text("yarn.lock"):
        return f"yarn workspaces foreach --all --topological-dev run {script}"
    if manager == "pnpm":
        return f"pnpm --recursive --if-present run {script}"
    if manager == "bun":
        return f"bun run --filter '*' {script}"
    # Yarn 1 fails on a member without the script, and npm reads the same `workspaces`.
    if script == "test":
        return "npm run test --workspaces --if-present"
    chosen = (f"--workspace={shlex.quote(path)}" for path in _in_build_order(members))
    return f"npm run {script} --if-present {' '.join(chosen)}"


def _in_build_order(members: dict[str, Folder]) -> list[str]:
    """Put each member after those that it depends on, which npm does not do."""
    packages = {path: each.json(_MANIFEST) for path, each in members.items()}
    order: list[str] = []

    def visit(path: str) -> None:
        if (package := packages.pop(path, None)) is not None:
            needs = table(package, "dependencies") | table(package, "devDependencies")
            for other in [key for key, each in packages.items() if str(each.get("name")) in needs]:
                visit(other)
            order.append(path)

    for path in members:
        visit(path)
    return order
