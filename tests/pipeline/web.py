"""A web server for a folder of large files, which counts what it sends and can be made to misbehave."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        fault, path = self.server.fault(), self.server.folder / self.path.split("?")[0].lstrip("/")
        if not path.is_file():
            return self.send_error(404)
        size = path.stat().st_size
        wanted = f"0-{size}" if fault == "whole" else self.headers["Range"].removeprefix("bytes=")
        start, last = map(int, wanted.split("-"))
        with path.open("rb") as file:
            file.seek(start)
            body = file.read(last + 1 - start)
        self.send_response(200 if fault == "whole" else 206)
        if fault != "whole":
            self.send_header("Content-Range", f"bytes {start}-{start + len(body) - 1}/{size}")
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.server.sent.append(len(body))
        self.close_connection = fault == "drop"
        self.wfile.write(body[: len(body) // 2] if fault == "drop" else body)

    def log_message(self, *arguments):
        pass


class Web(ThreadingHTTPServer):
    """`fault` is called before each reply. It may wait, and may return "drop" or "whole"."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder, self.sent, self.fault = folder, [], lambda: None
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.stalled, self.resume = threading.Event(), threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def stall_when(self, condition):
        """From then on, readers hang in the middle of their work until `resume` is set."""

        def fault():
            if condition():
                self.stalled.set()
                self.resume.wait()

        self.fault = fault

    def handle_error(self, *arguments):
        """Clients get killed."""

    def __exit__(self, *_):
        self.resume.set()
        self.shutdown()
        self.server_close()
