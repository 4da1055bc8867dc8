"""Mutual TLS on loopback, in front of a plain gRPC server, as a hosted Temporal has it."""

import asyncio
import ssl
import threading
from contextlib import suppress

import hpack
import trustme

_PREFACE_BYTES, _FRAME_HEAD_BYTES, _HEADERS = 24, 9, 1


class TlsFront:
    def __init__(self, folder, backend_port):
        authority = trustme.CA()
        authority.cert_pem.write_to_path(folder / "authority.pem")
        client = authority.issue_cert("client.test")
        client.cert_chain_pems[0].write_to_path(folder / "client.pem")
        client.private_key_pem.write_to_path(folder / "client.key")
        self.variables = {
            "TEMPORAL_TLS_SERVER_CA_CERT_PATH": str(folder / "authority.pem"),
            "TEMPORAL_TLS_CLIENT_CERT_PATH": str(folder / "client.pem"),
            "TEMPORAL_TLS_CLIENT_KEY_PATH": str(folder / "client.key"),
        }
        self.authorizations = set()
        """What each request that came through had in that header."""
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.verify_mode = ssl.CERT_REQUIRED
        context.set_alpn_protocols(["h2"])
        authority.configure_trust(context)
        authority.issue_cert("127.0.0.1").configure_cert(context)
        self._backend_port = backend_port
        self._started = threading.Event()
        self._thread = threading.Thread(target=asyncio.run, args=[self._serve(context)])

    def __enter__(self):
        self._thread.start()
        self._started.wait()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._over.set)
        self._thread.join()

    async def _serve(self, context):
        self._loop, self._over = asyncio.get_running_loop(), asyncio.Event()
        server = await asyncio.start_server(self._relay, "127.0.0.1", 0, ssl=context)
        self.address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        self._started.set()
        await self._over.wait()
        server.close()

    async def _relay(self, requests, to_client):
        answers, to_server = await asyncio.open_connection("127.0.0.1", self._backend_port)
        answering = asyncio.create_task(_copy(answers, to_client))
        headers = hpack.Decoder()
        with suppress(EOFError, OSError, asyncio.CancelledError):
            to_server.write(await requests.readexactly(_PREFACE_BYTES))
            while head := await requests.readexactly(_FRAME_HEAD_BYTES):
                body = await requests.readexactly(int.from_bytes(head[:3]))
                if head[3] == _HEADERS:
                    self.authorizations.add(dict(headers.decode(body)).get("authorization"))
                to_server.write(head + body)
        answering.cancel()
        to_server.close()
        to_client.close()


async def _copy(source, target):
    with suppress(OSError):
        while data := await source.read(65536):
            target.write(data)
