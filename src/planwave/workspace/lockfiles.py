"""Package managers' lock files: the manifest each goes with, and the command that installs it."""

import os
import posixpath
from pathlib import Path
from shlex import quote
from typing import NamedTuple


class LockFile(NamedTuple):
    manifest: str
    install: str


LOCK_FILES = {
    "package-lock.json": LockFile("package.json", "npm ci"),
    "npm-shrinkwrap.json": LockFile("package.json", "npm ci"),
    "pnpm-lock.yaml": LockFile("package.json", "pnpm install --frozen-lockfile"),
    "yarn.lock": LockFile("package.json", "yarn install"),
    "bun.lock": LockFile("package.json", "bun install"),
    "bun.lockb": LockFile("package.json", "bun install"),
    "deno.lock": LockFile("deno.json", "deno install"),
    "uv.lock": LockFile("pyproject.toml", "uv sync"),
    "poetry.lock": LockFile("pyproject.toml", "poetry install"),
    "pdm.lock": LockFile("pyproject.toml", "pdm install"),
    "Pipfile.lock": LockFile("Pipfile", "pipenv sync --dev"),
    "pixi.lock": LockFile("pixi.toml", "pixi install"),
    "Cargo.lock": LockFile("Cargo.toml", "cargo fetch"),
    "go.sum": LockFile("go.mod", "go mod download"),
    "Gemfile.lock": LockFile("Gemfile", "bundle install"),
    "composer.lock": LockFile("composer.json", "composer install"),
    "mix.lock": LockFile("mix.exs", "mix deps.get"),
    "pubspec.lock": LockFile("pubspec.yaml", "dart pub get"),
    "Package.resolved": LockFile("Package.swift", "swift package resolve"),
    "Podfile.lock": LockFile("Podfile", "pod install"),
}
_MANIFESTS = {each.manifest for each in LOCK_FILES.values()}


def declares_dependencies(path: str) -> bool:
    name = posixpath.basename(path)
    listing = name.startswith("requirements") and name.endswith(".txt")
    return listing or name in LOCK_FILES or name in _MANIFESTS


def suggested_setup(root: Path) -> tuple[str, str] | None:
    """Return a lock file at the root or one folder down, and a command to install from them all."""
    folders = [root, *root.glob("*/")]
    found = [e / name for name in LOCK_FILES for e in folders if os.path.exists(f"{e}/{name}")]
    found = [path for path in found if path.parent == root] or found
    if not found:
        return None
    commands = (
        LOCK_FILES[path.name].install
        if path.parent == root
        else f"(cd {quote(path.parent.name)} && {LOCK_FILES[path.name].install})"
        for path in found[:4]
    )
    return str(found[0].relative_to(root)), " && ".join(dict.fromkeys(commands))
