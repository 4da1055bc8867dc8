"""Spares the forks that ask a scripted model the Anthropic SDK's set-up and the long pauses."""

import os
from functools import cache
from unittest.mock import patch

from planwave.agents.builtin import conversation
from planwave.agents.builtin.model import Model

from support.model_server import Call, ModelServer

# The server speaks plain HTTP, and loading the machine's certificates takes a fifth of a second.
_NO_CERTIFICATES = {"SSL_CERT_DIR": os.devnull}


def quicken(box, monkeypatch):
    _ask_once()
    box.env |= _NO_CERTIFICATES
    monkeypatch.setattr(conversation, "_RETRY_SECONDS", (0.01, 0.01))


@cache
def _ask_once():
    """The SDK builds its parsers on the first reply, and forks inherit them."""
    with ModelServer() as server:
        server.script(["Hello.", Call("task_list", {})])
        variables = {"ANTHROPIC_BASE_URL": server.url, "ANTHROPIC_API_KEY": "dummy"}
        with patch.dict(os.environ, variables | _NO_CERTIFICATES, clear=True):
            Model().answer("", [{"role": "user", "content": [{"type": "text", "text": "Hi"}]}], [])
