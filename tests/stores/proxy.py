"""A TCP proxy on loopback that records requests, and that can drop, hang or answer in its server's place."""

import re
import socket
import threading
from contextlib import suppress
from urllib.parse import parse_qs, urlsplit

DROP, HANG = "drop", "hang"


def http_answer(status, body):
    return f"HTTP/1.1 {status} -\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n{body}".encode()


class Proxy:
    def __init__(self, upstream_port=None, fault=None):
        self._upstream_port, self._fault = upstream_port, fault
        self._sockets = []
        self.queries = []
        self.connections = 0

    def __enter__(self):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *exc_info):
        _close(self._listener)
        self.fail(DROP)

    def fail(self, fault):
        """Cut every connection, and meet new ones with `fault`: DROP, HANG or an answer. None ends the outage."""
        self._fault = fault
        while self._sockets:
            _close(self._sockets.pop())

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                self._sockets.append(client)
                self.connections += 1
                threading.Thread(target=self._serve, args=(client, self._fault), daemon=True).start()

    def _serve(self, client, fault):
        if fault == HANG:
            return
        with suppress(OSError):
            if fault is None:
                upstream = socket.create_connection(("127.0.0.1", self._upstream_port))
                for end in (client, upstream):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                threading.Thread(target=self._copy, args=(upstream, client), daemon=True).start()
                self._copy(client, upstream)
            elif fault != DROP:
                client.recv(65536)
                client.sendall(fault)
                client.shutdown(socket.SHUT_WR)
                while client.recv(65536):  # Closing with bytes unread would reset the connection.
                    pass
        _close(client)

    def _copy(self, source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                if request := re.match(rb"GET (\S+) HTTP", data):
                    self.queries.append(parse_qs(urlsplit(request[1].decode()).query, keep_blank_values=True))
                target.sendall(data)
        _close(target)


def _close(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
    end.close()
