"""Keeps the built-in agent's conversations in the user's cache, so that they can be resumed."""

import json
import os
import time
from contextlib import suppress
from pathlib import Path
from uuid import UUID, uuid4

import msgspec

from planwave.agents.builtin.model import Message
from planwave.graph.errors import PlanwaveError
from planwave.system.places import user_cache

_KEPT_SECONDS = 14 * 24 * 3600
_NO_CACHE = (OSError, RuntimeError)  # the second comes if there is no home


class Session:
    """A new session, or the one to `resume`. One that is not `stored` cannot be resumed."""

    def __init__(self, resume: UUID | None, *, stored: bool) -> None:
        self.id = resume or uuid4()
        self.history = self._load() if resume else []
        self._stored = stored
        with suppress(*_NO_CACHE):
            for file in _folder().iterdir():
                with suppress(FileNotFoundError):  # another agent was quicker
                    if file.stat().st_mtime < time.time() - _KEPT_SECONDS:
                        file.unlink()

    def save(self, messages: list[Message]) -> None:
        """Replace the stored history. A cache that cannot be written does not stop the work."""
        if self._stored:
            with suppress(*_NO_CACHE):
                _folder().mkdir(mode=0o700, parents=True, exist_ok=True)
                temporary = self._file().with_suffix(".tmp")
                temporary.touch(mode=0o600)
                temporary.write_text(json.dumps(messages))
                os.replace(temporary, self._file())

    def _load(self) -> list[Message]:
        try:
            return msgspec.convert(json.loads(self._file().read_bytes()), list[Message])
        except (*_NO_CACHE, ValueError, msgspec.ValidationError) as error:
            raise PlanwaveError(f"the session {self.id} cannot be resumed: {error}") from None

    def _file(self) -> Path:
        return _folder() / f"{self.id}.json"


def _folder() -> Path:
    return user_cache() / "conversations"
