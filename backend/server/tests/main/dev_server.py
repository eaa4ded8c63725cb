"""A development server for the tests. It answers with the request that it got, and echoes after an upgrade."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    """Answers every path."""

    def do_GET(self) -> None:
        """Describes the request, or takes the connection over."""
        if self.headers["Upgrade"]:
            self.wfile.write(b"HTTP/1.1 101 Switching Protocols\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n")
            self.wfile.writelines(self.rfile)
            return
        body = self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()
        seen = {name: self.headers[name] for name in ("host", "origin", "cookie", "authorization")}
        self.send_response(200)
        self.send_header("Location", f"http://{self.headers['Host']}/next")
        self.send_header("Set-Cookie", "theirs=1")
        self.send_header("Set-Cookie", "braid_port_1=forged")
        self.send_header("X-Frame-Options", "DENY")
        self.send_header("Content-Security-Policy", "img-src 'self'; frame-ancestors 'none'")
        self.end_headers()
        self.wfile.write(json.dumps({"path": self.path, "body": body, **seen}).encode())

    def do_POST(self) -> None:
        """Does the same."""
        self.do_GET()


ThreadingHTTPServer(("127.0.0.1", 0), Handler).serve_forever()
