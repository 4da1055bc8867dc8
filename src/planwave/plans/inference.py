"""Infers a task's paths from its free-text `location`. They guide scheduling, and limit no edit."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from planwave.graph.regex import regex
from planwave.plans import values
from planwave.plans.scope import Scope

_POSITION = regex(r"\s*::.*|(?<=\w):(?![/\\]).*|#.*")
_EXTENSION = regex(r"\.[A-Za-z][\w-]{0,15}$|\.[{\[*]")
_WORD = regex(r"(?:\{[^{}\s]*+(?:\s[^{}\s]*+){0,20}\}|[^\s,;，、])++")
_LINK = regex(r"\[([^\[\]]{0,200})\]\(([^()\s]++)\)")
_GLUED_NOTE = regex(r"(?<=\w)\(new\)|（[^（）]*+）|→")
_BARE_NAMES = ("Makefile", "Dockerfile", "LICENSE", "Gemfile", "Pipfile", "Justfile", "README")


def mentioned_paths(text: str, root: Path) -> list[str]:
    """Return whatever in the text looks like a path, or names something in the project."""
    return list(dict.fromkeys(_candidates(text, root)))


def infer_paths(text: str, scope: Scope) -> tuple[list[str], list[str]]:
    """Return the usable paths in the text, and a reason for each path that was left out."""
    paths, left_out = [], []
    for written in mentioned_paths(text, scope.root):
        path = (
            _within(written, scope.root)
            if written.startswith(("/", "~/")) or written[1:3] == ":/"
            else written
        )
        if fault := scope.fault(path):
            left_out.append(f"{written} {fault}")
        else:
            paths.append(path)
    return list(dict.fromkeys(paths)), left_out


def _candidates(text: str, root: Path) -> Iterator[str]:
    text = _GLUED_NOTE.sub(" ", _LINK.sub(r" \2 ", text))
    text = re.sub(r"(?<=/)(?:\.\.\.|…)(?=/)", "**", re.sub(r"(?<=/)<[\w-]++>", "*", text))
    for span in values.code_spans(text):
        for item in values.list_items(span):
            path = _POSITION.sub("", item).replace("\\", "/")
            spaced = " " in re.sub(r"\{[^{}]*+\}", "", path)
            exists = _exists(root, path)
            if exists or (
                _looks_like_path(path) and not (spaced and re.search(r" [-=<>|(]", path))
            ):
                yield path.replace(", ", ",")
    for item in values.list_items(values.without_code_spans(text, ",")):
        item = (
            item.strip("[]\"' ") if item.count("[") != item.count("]") or item[0] == "[" else item
        )
        if _exists(root, item):
            yield item
            continue
        for word in _WORD.findall(item):
            path = _POSITION.sub("", _trimmed(word)).replace("\\", "/").replace(", ", ",")
            # Outside backticks, `preview/update` is more often prose than a folder.
            nested = path.count("/") > 1 or path.endswith("/") or "*" in path
            rooted = "/" in path and _exists(root, path.partition("/")[0])
            if _looks_like_path(path) and (
                nested or rooted or "/" not in path or _EXTENSION.search(path)
            ):
                yield path


def _trimmed(word: str) -> str:
    word = word.rstrip(".:!?").strip("\"'“”")
    if word.startswith("**") and word.endswith("**"):
        word = word.strip("*:")
    if word.startswith("(") and word.endswith(")"):
        return word[1:-1]
    return word.strip("()") if word.count("(") != word.count(")") else word


def _looks_like_path(text: str) -> bool:
    if "://" in text or not re.search(r"\w", text) or text.lower() in ("e.g", "i.e", "n/a"):
        return False
    return "/" in text or bool(_EXTENSION.search(text)) or text in _BARE_NAMES


def _exists(root: Path, path: str) -> bool:
    return bool(re.search(r"\w", path)) and "\0" not in path and os.path.lexists(root / path)


def _within(path: str, root: Path) -> str:
    """Make an absolute path, perhaps from another machine, relative to this project if it fits."""
    if path.startswith(f"{root}/"):
        return path[len(f"{root}/") :] or "."
    parts = path.split("/")
    if root.name in parts[:-1]:
        return "/".join(parts[parts.index(root.name) + 1 :]) or "."
    for start in range(2, min(len(parts), 30)):
        if _exists(root, parts[start]):
            return "/".join(parts[start:])
    return path
