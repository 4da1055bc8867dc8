"""Makes a shell script fail when any of its lines does, or a command that is piped into `tee`."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from planwave.graph.regex import regex

_TOKEN = regex(
    r"""(?P<comment>\#[^\n]*+)
    |<<<|<<-?[ \t]*+['"\\]?(?P<heredoc>[A-Za-z_][\w.-]*+)['"]?
    |[<>]&|&>|>\||\n|&&|\|[|&]?|\(\)|[;&()<>]
    |(?:\\.|'[^']*+'|"(?:\\.|[^"\\])*+"|`[^`]*+`|[^\s;&|()<>])++""",
    re.VERBOSE | re.DOTALL,
)
_CLOSERS = {"if": "fi", "case": "esac", "[[": "]]"} | dict.fromkeys(
    ("for", "while", "until", "select"), "done"
)
_PIPES = ("|", "|&")
_CONTINUED = ("&&", "||", *_PIPES, "()")
_SEPARATORS = ("&&", "||", "\n", ";", "&")
_LEADING_WORDS = ("!", "then", "elif", "else", "do")
_BEFORE_COMMAND = (*_CONTINUED, *_LEADING_WORDS, *"\n;&(){", "if", "while", "until")
_PASS_OUTPUT_ON = ("tee", "tail", "cat", "nl", "ts", "less", "more")


class _Token(NamedTuple):
    text: str
    start: int
    end: int
    """For a line end, this is past the here-documents that follow it."""
    previous: str
    depth: int
    """How many compound commands are open after it."""


def as_script(command: str) -> str:
    """Make a script stop at its first failure. `set -e` alone misses `a && b` and `! a`."""
    command = with_piped_failures(command)
    if "\n" not in command:
        return command
    return "set -e\n" + "(exit $?)\n".join(_statements(f"{command}\n"))


def with_piped_failures(script: str) -> str:
    """Make each pipeline fail with the last of its stages that does more than pass output on.

    `pipefail` would also fail `a | grep -q x` and `grep x f | wc -l`, which are meant to pass.
    """
    if "|" not in script:
        return script
    insertions = []
    for start, end, programs in _pipelines(f"{script}\n"):
        while len(programs) > 1 and programs[-1] in _PASS_OUTPUT_ON:
            programs.pop()
        status = f"PIPESTATUS[{len(programs) - 1}]"  # which only bash has
        ending = f"; (exit $((${{BASH_VERSION:+{status} ? {status} : }}$?))); }}"
        insertions += [(start, "{ "), (end, ending)]
    for at, text in sorted(insertions, reverse=True):
        script = script[:at] + text + script[at:]
    return script


def _pipelines(script: str) -> Iterator[tuple[int, int, list[str]]]:
    """Yield the bounds and programs of each pipeline whose last stage passes output on."""
    # For each open compound command: whether it holds plain commands, and its current pipeline.
    levels: list[tuple[bool, list[_Token]]] = [(True, [])]
    for token in _tokens(script):
        plain, words = levels[-1]
        closes = token.depth < len(levels) - 1
        if closes or token.text in _SEPARATORS or (token.text in _LEADING_WORDS and not words):
            later = [word.text.rpartition("/")[2] for word in words if word.previous in _PIPES]
            if plain and later and later[-1] in _PASS_OUTPUT_ON and words[0].text not in _PIPES:
                yield words[0].start, words[-1].end, [words[0].text, *later]
            words.clear()
        else:
            words.append(token)
        if closes:
            levels.pop()
            levels[-1][1].append(token)
        elif token.depth == len(levels):
            # In `$(a | tail)` only the output counts, and in `case` a bar also joins patterns.
            is_value = token.text == "(" and token.previous not in _BEFORE_COMMAND
            levels.append((plain and not is_value and token.text not in ("case", "[["), []))


def steps(script: str) -> Iterator[tuple[int, int, list[str]]]:
    """Yield the bounds and the programs of each part between a script's `&&`, `;` and line ends."""
    words: list[_Token] = []
    for token in _tokens(f"{script}\n"):
        if token.depth or token.text not in ("&&", ";", "\n"):
            words.append(token)
        elif words:
            yield words[0].start, words[-1].end, list(_programs(words))
            words = []


def _programs(words: list[_Token]) -> Iterator[str]:
    assigns = False
    for word in words:
        yield from re.findall(r"(?:\$\(|^\"?`)\s*([^\s()`]+)", word.text)
        starts = assigns or word.previous in _BEFORE_COMMAND
        assigns = starts and bool(re.match(r"\w+=", word.text))
        if (
            starts
            and not assigns
            and word.text not in (*_BEFORE_COMMAND, *_CLOSERS.values(), *")}")
        ):
            yield word.text


def _statements(script: str) -> list[str]:
    """Split a script at the line ends outside quotes, here-documents and compound commands."""
    ends = [each.end for each in _tokens(script) if each.text == "\n" and not each.depth]
    starts = [0, *(end for end in ends if end < len(script))]
    return [script[a:b] for a, b in zip(starts, [*starts[1:], None], strict=True)]


def _tokens(script: str) -> Iterator[_Token]:
    """Yield the words and operators, without comments and the line ends inside a statement."""
    closers: list[str] = []
    heredocs: list[str] = []
    at, previous = 0, "\n"
    while match := _TOKEN.search(script, at):
        token, at = match[0], match.end()
        if match["comment"] or token == "\\\n":
            continue
        if match["heredoc"]:
            heredocs.append(match["heredoc"])
        elif token == "\n":
            while heredocs:
                end = re.compile(rf"(?m)^\t*{re.escape(heredocs.pop(0))}\n").search(script, at)
                at = end.end() if end else len(script)
            if previous in _CONTINUED:
                continue
        elif closers[-1:] == [token] and (token in (")", "]]") or _may_close(previous)):
            closers.pop()
        elif token in ("(", "{"):
            closers.append(")" if token == "(" else "}")
        elif token in _CLOSERS and previous in _BEFORE_COMMAND:
            closers.append(_CLOSERS[token])
        yield _Token(token.removeprefix("\\\n"), match.start(), at, previous, len(closers))
        previous = token


def _may_close(previous: str) -> bool:
    return previous in _BEFORE_COMMAND or previous in ("}", "fi", "done", "esac")
