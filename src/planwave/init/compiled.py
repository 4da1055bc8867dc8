"""Reads the setup and the gate of a Cargo, Go or make project."""

import re

from planwave.init.folders import Folder, Part


def cargo_part(folder: Folder) -> Part | None:
    if "Cargo.toml" not in folder.files:
        return None
    has_members = "workspace" in folder.toml("Cargo.toml")
    gate = "cargo test" + " --workspace" * has_members
    return Part("Cargo.toml", "cargo fetch", gate, has_members)


def go_part(folder: Folder) -> Part | None:
    if "go.work" in folder.files:
        # `./...` stops at the edge of a module, so each of the workspace's modules is named.
        return Part("go.work", "go mod download", "go test $(go list -m -f '{{.Path}}/...')", True)
    if "go.mod" not in folder.files:
        return None
    inner = tuple(each for each in folder.projects("go.mod") if each.matching("*_test.go"))
    return Part("go.mod", "go mod download", "go test ./...", apart=inner)


def make_part(folder: Folder) -> Part | None:
    for name in ("GNUmakefile", "makefile", "Makefile"):
        for target in ("test", "tests", "check"):
            if re.search(
                rf"(?m)^(?:[\w.-]+ +)*{target}(?: +[\w.-]+)* *::?(?!=)", folder.text(name)
            ):
                return Part(name, "", f"make {target}")
    return None
