"""One request to the Messages API through the Anthropic SDK, and the ways in which it fails."""

import os
import time
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

from planwave.agents.builtin.tools import Toolbox
from planwave.graph.errors import PlanwaveError
from planwave.graph.text import one_line

DEFAULT_MODEL = "claude-sonnet-5-6"
_MAX_TOKENS = 16_000
# An error in the middle of a stream comes with status 200, so only its type tells.
_STATUS_OF = {"rate_limit_error": 429, "api_error": 500, "overloaded_error": 529}

Message = dict[str, Any]


class ModelError(PlanwaveError):
    def __init__(
        self, message: str, status: int | None = None, resets_at: float | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        """The HTTP status, or None if no complete answer came."""
        self.resets_at = resets_at


def missing() -> tuple[str, str] | None:
    """Return why the API cannot be used here and how to fix that, or None if it can."""
    if find_spec("anthropic") is None:
        return "the Anthropic SDK is not installed", "run `pip install 'planwave[api]'`"
    if os.environ.get("ANTHROPIC_API_KEY") or os.environ.get("ANTHROPIC_AUTH_TOKEN"):
        return None  # this spares the SDK's import, which takes over a second
    import anthropic

    try:
        if anthropic.Anthropic().credentials is not None:  # a profile, or a workload identity
            return None
    except Exception as error:  # its HTTP library's errors share no base with its own
        cause = "ANTHROPIC_API_KEY is not set, and the Anthropic SDK cannot log in"
        return f"{cause}: {one_line(str(error), 300)}", "mend that, or set the key"
    fix = "set it to your key, and ANTHROPIC_BASE_URL too if the service is not Anthropic's"
    return "ANTHROPIC_API_KEY is not set, and the Anthropic SDK finds no other login", fix


class Model:
    def __init__(self, name: str | None = None) -> None:
        if lack := missing():
            raise PlanwaveError("; ".join(lack))
        import anthropic

        self.name = name or os.environ.get("MODEL_ID") or DEFAULT_MODEL
        try:
            # The SDK's own retries would sleep, unseen, for as long as any Retry-After says.
            self._client = anthropic.Anthropic(max_retries=0)
        except Exception as error:  # its HTTP library's errors share no base with its own
            fix = "check ANTHROPIC_BASE_URL and your proxy variables"
            raise PlanwaveError(f"the API cannot be used: {error}; {fix}") from None

    def answer(self, system: str, messages: list[Message], toolbox: Toolbox) -> Message:
        import anthropic

        request: dict[str, Any] = {
            "model": self.name,
            "max_tokens": _MAX_TOKENS,
            "system": system,
            "messages": _cached(messages),
            "tools": [
                {"name": tool.name, "description": tool.about, "input_schema": tool.schema()}
                for tool in toolbox
            ],
        }
        try:
            with self._client.messages.stream(**request) as stream:
                answer = stream.get_final_message().to_dict(mode="json", exclude_none=True)
        except anthropic.APIStatusError as error:
            status = error.status_code
            if status == 200:
                status = _STATUS_OF.get(str(error.type), 400)
            said = one_line(str(error.api_message or error.message), 500)
            resets_at = _reset_time(error.response.headers.get("retry-after", ""))
            raise ModelError(f"API error {status}: {said}", status, resets_at) from None
        except Exception as error:
            if _is_failed_login(error):
                raise ModelError(f"no login: {one_line(str(error), 500)}", 401) from None
            # A broken stream surfaces as whatever the transport or the SDK's parser raises.
            raise self._no_answer(str(error.__cause__ or error)) from None
        if not answer.get("stop_reason"):
            raise self._no_answer("")
        return answer

    def _no_answer(self, why: str) -> ModelError:
        why = one_line(why, 300) or "the reply was not a whole message"
        where = self._client.base_url.copy_with(userinfo=b"")
        return ModelError(f"no answer from {where}: {why}; check the network and that address")


def _is_failed_login(error: Exception) -> bool:
    """Whether a profile or a workload identity gave no token, and not for a passing reason."""
    from anthropic import APIConnectionError, CredentialsError
    from anthropic.lib.credentials import WorkloadIdentityError

    if isinstance(error, WorkloadIdentityError) and not isinstance(error, APIConnectionError):
        return error.status_code in (None, 400, 401, 403)
    return isinstance(error, CredentialsError)


def _cached(messages: list[Message]) -> list[Message]:
    """Mark the messages for prompt caching, so the next request, which repeats them, costs less."""
    *blocks, last = messages[-1]["content"]
    marked = last | {"cache_control": {"type": "ephemeral"}}
    return [*messages[:-1], messages[-1] | {"content": [*blocks, marked]}]


def _reset_time(retry_after: str) -> float | None:
    if retry_after.replace(".", "", 1).isdecimal():
        return time.time() + float(retry_after)
    with suppress(ValueError):
        from email.utils import parsedate_to_datetime

        return parsedate_to_datetime(retry_after).timestamp()
    return None
