"""Makes a shell script of several lines fail when any of its lines does."""

import re

from planwave.graph.regex import regex

_TOKEN = regex(
    r"""(?P<comment>\#[^\n]*+)
    |<<<|<<-?[ \t]*+['"\\]?(?P<heredoc>[A-Za-z_][\w.-]*+)['"]?
    |\n|&&|\|[|&]?|\(\)|[;&()<>]
    |(?:\\.|'[^']*+'|"(?:\\.|[^"\\])*+"|`[^`]*+`|[^\s;&|()<>])++""",
    re.VERBOSE | re.DOTALL,
)
_CLOSERS = {"if": "fi", "case": "esac", "[[": "]]"} | dict.fromkeys(
    ("for", "while", "until", "select"), "done"
)
_CONTINUED = ("&&", "||", "|", "|&", "()")
_BEFORE_COMMAND = (*_CONTINUED, *"\n;&()!{", "if", "then", "elif", "else", "while", "until", "do")


def as_script(command: str) -> str:
    """Make a script stop at its first failure. `set -e` alone misses `a && b` and `! a`."""
    if "\n" not in command:
        return command
    return "set -e\n" + "(exit $?)\n".join(_statements(f"{command}\n"))


def _statements(script: str) -> list[str]:
    """Split a script at the line ends outside quotes, here-documents and compound commands."""
    statements: list[str] = []
    closers: list[str] = []
    heredocs: list[str] = []
    start, at, previous = 0, 0, "\n"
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
            if not closers and at < len(script):
                statements.append(script[start:at])
                start = at
        elif closers[-1:] == [token] and (token in (")", "]]") or previous in _BEFORE_COMMAND):
            closers.pop()
        elif token in ("(", "{"):
            closers.append(")" if token == "(" else "}")
        elif token in _CLOSERS and previous in _BEFORE_COMMAND:
            closers.append(_CLOSERS[token])
        previous = token
    return [*statements, script[start:]]
