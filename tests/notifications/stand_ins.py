"""A mail server, a JSON endpoint and a StatsD listener, on loopback."""

import json
import socket
import threading
from contextlib import contextmanager
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, HTTPServer

from aiosmtpd.controller import Controller

from demo.processes import free_port


class Mailbox(list):
    is_full = False

    async def handle_DATA(self, server, session, envelope):
        if self.is_full:
            return "452 Insufficient storage"
        self.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"

    @property
    def subjects(self):
        return [mail["Subject"] for mail in self]


@contextmanager
def mail_server():
    """Yields the mails that it has taken, and an Airflow connection to it."""
    mailbox = Mailbox()
    server = Controller(mailbox, hostname="127.0.0.1", port=free_port(), server_hostname="localhost", ready_timeout=60)
    server.start()
    extra = {"disable_ssl": True, "disable_tls": True}
    try:
        yield mailbox, json.dumps({"conn_type": "smtp", "host": "127.0.0.1", "port": server.port, "extra": extra})
    finally:
        server.stop()


@contextmanager
def json_endpoint():
    """Yields the bodies posted to it, and its URL. It answers as PagerDuty's Events API does, and 500 under /broken."""
    bodies = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(500 if self.path.startswith("/broken") else 202)
            self.end_headers()
            self.wfile.write(json.dumps({"status": "success", "dedup_key": bodies[-1].get("dedup_key")}).encode())

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield bodies, f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def statsd_listener():
    """Yields the lines sent to it, and the settings that make Airflow send the gates' metrics there."""
    lines, stop = [], threading.Event()

    def listen():
        while not stop.is_set():
            try:
                lines.extend(listener.recv(65536).decode().splitlines())
            except TimeoutError:
                continue

    with socket.socket(type=socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 0))
        listener.settimeout(0.2)
        thread = threading.Thread(target=listen, daemon=True)
        thread.start()
        settings = {
            "AIRFLOW__METRICS__STATSD_ON": "True",
            "AIRFLOW__METRICS__STATSD_HOST": "127.0.0.1",
            "AIRFLOW__METRICS__STATSD_PORT": str(listener.getsockname()[1]),
            "AIRFLOW__METRICS__METRICS_ALLOW_LIST": "business_calendar",
        }
        try:
            yield lines, settings
        finally:
            stop.set()
            thread.join()
