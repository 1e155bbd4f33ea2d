"""HTTP on loopback, for the browser of the user who started it alone."""

from __future__ import annotations

import html
import os
import re
import secrets
import socket
import socketserver
import tempfile
import threading
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self

from gigactf import storage
from gigactf.errors import GigactfError
from gigactf.viewer.routes import Refusal, Reply, Routes

ADDRESS = "127.0.0.1"
# Any other name is a foreign site that points its DNS here. The port is free, since an SSH tunnel may change it.
HOSTS = re.compile(r"(127\.0\.0\.1|localhost)(:[0-9]+)?", re.IGNORECASE)
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",  # patients' slides stay off the disk, and the port may serve another result next
}
AT_ONCE = 4  # requests at work, which bounds memory


class Viewer:
    """A running viewer, at `url`. It ends with `close()`, with a `with` block, or with the process.

    Every address starts with a token that is new for each run. A cookie would not do, since browsers send it to
    every port of this machine, and so to the servers of other accounts.
    """

    def __init__(self, routes: Routes, port: int) -> None:
        try:
            self._server = _Server(routes, port)
        except (OSError, OverflowError) as error:
            cause = getattr(error, "strerror", None) or error
            raise GigactfError(f"port {port}: cannot use it ({cause}); choose another, or leave out --port") from None
        self.url = f"http://{ADDRESS}:{self._server.server_address[1]}/{self._server.token}/"
        self._private: tempfile.TemporaryDirectory[str] | None = None
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.1,), daemon=True)
        self._thread.start()

    def open_in_browser(self) -> None:
        """Through a file that only this user can read, since anyone can list the browser's command line."""
        self._private = self._private or tempfile.TemporaryDirectory(prefix="gigactf-view-")
        page, address = Path(self._private.name, "open.html"), html.escape(self.url)
        forward = f'<meta http-equiv="refresh" content="0; url={address}"><a href="{address}">Open the viewer</a>'
        storage.write_bytes(str(page), f"<!DOCTYPE html><title>gigactf</title>{forward}".encode())
        # Some browsers return only when they are closed.
        threading.Thread(target=webbrowser.open, args=(page.as_uri(),), daemon=True).start()

    def wait(self) -> None:
        """Block until it is closed, or until Ctrl-C."""
        while not self._server.closed.wait(0.5):  # on Windows, Ctrl-C does not break an endless wait
            pass

    def close(self) -> None:
        self._server.closed.set()
        self._server.shutdown()
        self._server.server_close()
        if self._private:
            self._private.cleanup()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Viewer at {self.url}>"

    def _repr_html_(self) -> str:
        return '<a href="{0}" target="_blank">{0}</a>'.format(html.escape(self.url))


class _Server(ThreadingHTTPServer):
    request_queue_size = 64
    allow_reuse_address = os.name != "nt"  # there it would take a port that is in use

    def __init__(self, routes: Routes, port: int) -> None:
        self.routes, self.turns, self.closed = routes, threading.Semaphore(AT_ONCE), threading.Event()
        self.token = secrets.token_hex(24)
        super().__init__((ADDRESS, port), _Handler)

    def server_bind(self) -> None:
        """Without the base class's look-up of the host's name, which stalls where there is no network."""
        socketserver.TCPServer.server_bind(self)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):  # the page drops the tiles that it has moved past
            super().handle()

    def do_GET(self) -> None:
        self._answer(self.server.routes.get)

    def _answer(self, route: Callable[[str], Reply]) -> None:
        try:
            path = self._admitted_path()
            with self.server.turns:
                if self.server.closed.is_set() or self._abandoned():
                    raise ConnectionAbortedError
                reply = route(path)
        except Refusal as refusal:
            return self._refuse(refusal.status, str(refusal))
        except GigactfError as error:
            return self._refuse(HTTPStatus.INTERNAL_SERVER_ERROR, str(error))
        self._send(HTTPStatus.OK, reply)

    def _admitted_path(self) -> str:
        """What follows the token, if the request has this machine's name and this run's token."""
        if not HOSTS.fullmatch(",".join(self.headers.get_all("Host", []))):
            raise Refusal(HTTPStatus.FORBIDDEN, f"Open this page as {ADDRESS} or localhost.")
        token, slash, path = self.path.partition("?")[0].removeprefix("/").partition("/")
        if not (slash and secrets.compare_digest(token.encode(), self.server.token.encode())):
            raise Refusal(
                HTTPStatus.FORBIDDEN, "Open the whole address that 'gigactf view' printed; each run has its own."
            )
        return f"/{path}"

    def _abandoned(self) -> bool:
        """Whether the page hung up while the request waited its turn."""
        self.connection.setblocking(False)
        try:
            return not self.connection.recv(1, socket.MSG_PEEK)
        except BlockingIOError:
            return False
        finally:
            self.connection.setblocking(True)

    def _refuse(self, status: HTTPStatus, message: str) -> None:
        self._send(status, Reply(message.encode(errors="replace"), "text/plain; charset=utf-8"))

    def _send(self, status: HTTPStatus, reply: Reply) -> None:
        self.send_response(status)
        headers = HEADERS | {"Content-Type": reply.kind, "Content-Length": str(len(reply.body))}
        for name, value in (headers | {"Content-Encoding": "deflate"} if reply.deflated else headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.body)

    def log_message(self, format: str, *args: Any) -> None:
        """A line for each tile would bury the address."""
