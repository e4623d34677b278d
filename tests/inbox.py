"""A service on loopback to which a night can send its messages."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

SECRET = "hunter2hunter2"


class Inbox(HTTPServer):
    """Takes Apprise's json:// messages on loopback. It refuses them, and repeats their path, at paths in `broken`."""

    def __init__(self):
        self.messages, self.broken = [], set()
        super().__init__(("127.0.0.1", 0), Handler)

    def address(self, name="a"):
        return f"json://user:{SECRET}@127.0.0.1:{self.server_port}/{SECRET}/{name}"

    def take(self):
        taken, self.messages = self.messages, []
        return taken


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message, name = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.path.split("/")[-1]
        if name not in self.server.broken:
            self.server.messages.append(message | {"to": name, "login": self.headers["Authorization"]})
        self.send_response(503 if name in self.server.broken else 200)
        self.end_headers()
        self.wfile.write(self.path.encode())

    def log_message(self, *_):
        pass


@contextmanager
def open_inbox(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with Inbox() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()
