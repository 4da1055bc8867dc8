"""A model on loopback that says what a test tells it to.

    with ModelServer() as model:
        model.script(Call("bash", {"command": "ls"}), Refusal(429), "All done.")
        ...  # point a client at model.url
        assert "README.md" in model.requests[-1].results[0]

It speaks Anthropic Messages, OpenAI Responses, Gemini and chat completions, chosen by the path.
"""

import json
import re
import socket
import struct
import threading
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.model_dialects import Call, Dialect, dialect_for

__all__ = ["Call", "Fault", "ModelServer", "Refusal", "Request"]


@dataclass(frozen=True)
class Refusal:
    """An HTTP error, with the service's usual body unless `body` is given."""

    status: int
    headers: dict = field(default_factory=dict)
    body: dict | None = None


class Fault(Enum):
    """What a bad network does to a request."""

    RESET = auto()
    CUT = auto()
    """The connection ends in the middle of the reply."""
    SHORT = auto()
    """As CUT, but a proxy has closed the reply in good order."""
    SILENCE = auto()


@dataclass(frozen=True)
class Request:
    path: str
    headers: dict
    """By lower-case name."""
    body: dict
    dialect: Dialect

    @property
    def text(self):
        """Every string in the request."""
        return "\n".join(_strings(self.body))

    @property
    def results(self):
        """What each tool call of this conversation gave back, in order."""
        return ["\n".join(_strings(each)) for each in self.dialect.results(self.body)]

    def after(self, pattern):
        """The request with only the messages that follow the last one to match the pattern."""
        messages = self.body[self.dialect.history]
        holding = (
            at for at, each in enumerate(messages) if re.search(pattern, "".join(_strings(each)))
        )
        rest = messages[max(holding, default=-1) + 1 :]
        return replace(self, body=self.body | {self.dialect.history: rest})

    @property
    def model(self):
        return self.body.get("model") or self.path.rpartition("/")[2].partition(":")[0]


class ModelServer:
    """A reply is a string, a Call, a list of those, a Refusal or a Fault.

    Give replies in order with `script`, or set `answer` to a function from a Request to a reply.
    Every reply that is not refused counts 100 tokens in and 20 out.
    """

    def __init__(self):
        self.requests = []
        self.closed = threading.Event()
        self.script()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def script(self, *replies):
        """A reply may also be a function of the request. Past the last, requests get a 400."""
        left = iter(replies)

        def answer(request):
            reply = next(left, Refusal(400))
            return reply(request) if callable(reply) else reply

        self.answer = answer

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._send(404, "application/json", "{}")

    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        dialect = dialect_for(self.path)
        if dialect is None:
            return self.do_GET()
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.path, headers, json.loads(raw), dialect)
        self.server.model.requests.append(request)
        reply = self.server.model.answer(request)
        if isinstance(reply, Fault):
            return self._fail(reply, request)
        if isinstance(reply, Refusal):
            body = json.dumps(reply.body or dialect.error(reply.status))
            return self._send(reply.status, "application/json", body, reply.headers)
        parts = reply if isinstance(reply, list) else [reply]
        return self._send(200, *dialect.reply(request, parts))

    def _fail(self, fault, request):
        if fault in (Fault.CUT, Fault.SHORT):
            kind, whole = request.dialect.reply(request, ["I was about to"])
            promised = {"Content-Length": len(whole)} if fault is Fault.CUT else {}
            return self._send(200, kind, whole[: len(whole) * 2 // 3], promised)
        if fault is Fault.SILENCE:
            self.server.model.closed.wait()
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        return self.connection.close()

    def _send(self, status, kind, text, headers=None):
        body = text.encode()
        given = {"Content-Type": kind, "Content-Length": len(body), **(headers or {})}
        with suppress(ConnectionError):  # tests kill their clients
            self.send_response(status)
            for name, value in given.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)
