"""A reverse proxy that serves a test's own server under a path prefix, as nginx would."""

import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit


@contextmanager
def under_prefix(address, prefix):
    """Gives the address of the proxy, with the prefix. Anything outside that is not found."""
    upstream = urlsplit(address)

    class Handler(socketserver.StreamRequestHandler):
        rbufsize = 0

        def handle(self):
            head = list(iter(lambda: self.rfile.readline().strip(), b""))
            if not head or f" {prefix}/".encode() not in head[0]:
                self.wfile.write(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n")
                return
            head[0] = head[0].replace(prefix.encode(), b"", 1)
            if b"upgrade: websocket" not in map(bytes.lower, head):  # one request a connection
                head = [line for line in head if not line.lower().startswith(b"connection:")]
                head.append(b"Connection: close")
            with socket.create_connection((upstream.hostname, upstream.port)) as server:
                server.sendall(b"\r\n".join(head) + b"\r\n\r\n")
                threading.Thread(target=_copy, args=(self.request, server), daemon=True).start()
                _copy(server, self.request)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as proxy:
        proxy.daemon_threads = True
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_address[1]}{prefix}"
        finally:
            proxy.shutdown()


def _copy(source, target):
    with suppress(OSError):
        while data := source.recv(65536):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)
