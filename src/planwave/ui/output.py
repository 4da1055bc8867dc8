"""Prints for every command, so that text from plans and agents never controls the terminal."""

import json
import os
import sys
from contextlib import suppress
from typing import TextIO

from planwave.graph.errors import PlanwaveError
from planwave.graph.text import printable


def uses_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def can_redraw(stream: TextIO) -> bool:
    """Whether the stream is a terminal to redraw. Not in CI, which keeps all that is written."""
    in_ci = os.environ.get("CI", "").lower() not in ("", "0", "false")
    return stream.isatty() and not in_ci and os.environ.get("TERM", "") not in ("dumb", "unknown")


class Output:
    def __init__(self, *, err: bool = False) -> None:
        self._stream = sys.stderr if err else sys.stdout
        self._colour = uses_colour(self._stream)

    def line(self, text: str = "", *, lead: str = "", colour: str | None = None) -> None:
        """Print a line whose `lead` stands out."""
        lead = printable(lead)
        if self._colour and lead:
            from click import style

            lead = style(lead, fg=colour, bold=True)
        self._print(f"{lead}{printable(text)}")

    def width(self) -> int | None:
        """Return the terminal's width in columns, or None if the stream is not a terminal."""
        if not self._stream.isatty():
            return None
        from shutil import get_terminal_size

        return get_terminal_size().columns

    def json(self, value: object) -> None:
        if isinstance(value, list) and value:
            # One item a line reads well, and indenting would triple the time of a long list.
            self._print("[\n  " + ",\n  ".join(map(json.dumps, value)) + "\n]")
        else:
            self._print(json.dumps(value, indent=2))

    def _print(self, text: str) -> None:
        try:
            print(text, file=self._stream, flush=True)
        except OSError as error:
            self._write_failed(error)

    def _write_failed(self, error: OSError) -> None:
        """Discard further output when the terminal or pipe is gone, so a run can end cleanly."""
        with suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())


class Answer(Output):
    """The output of a command that only prints, and so should end when printing fails."""

    def exact(self, data: bytes) -> None:
        """Write bytes unchanged to a pipe or file, and without control characters to a terminal."""
        if self._stream.isatty():
            data = printable(data.decode(errors="replace")).encode()
        try:
            self._stream.buffer.write(data)
            self._stream.flush()
        except OSError as error:
            self._write_failed(error)

    def _write_failed(self, error: OSError) -> None:
        super()._write_failed(error)
        if isinstance(error, BrokenPipeError):  # its reader has seen enough, as `head` does
            raise SystemExit(0)
        raise PlanwaveError(f"the output is incomplete: {error.strerror}; send it elsewhere")


def warn(message: str) -> None:
    Output(err=True).line(message, lead="warning: ", colour="yellow")
