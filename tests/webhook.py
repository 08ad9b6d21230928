"""A webhook on loopback, which keeps what it is sent."""

import contextlib
import http.server
import json
import threading

SECRET = "T0P-s3cret"


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.posts.append({"path": self.path, **self.headers, **body})
        if self.server.status is None:
            self.wfile.write(b"HTTP/1.1 200 OK\r\nSlow: ")
            while not self.server.ended.wait(0.1):
                self.connection.send(b"x")
            return
        self.send_response(self.server.status, SECRET)
        self.send_header("Location", self.path)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def listening():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts, server.status, server.ended = [], 200, threading.Event()
        server.url = f"http://bot:{SECRET}@127.0.0.1:{server.server_port}/hooks/{SECRET}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.ended.set()
            server.shutdown()
