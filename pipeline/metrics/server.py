"""/metrics, /healthz and /readyz, and nothing else."""

import socket
from collections.abc import Iterable
from threading import Thread
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client import CollectorRegistry, ProcessCollector, make_wsgi_app
from prometheus_client.exposition import ThreadingWSGIServer

from pipeline.metrics.board import Board
from pipeline.metrics.collector import BoardCollector


class _Quiet(WSGIRequestHandler):
    timeout = 30

    def log_message(self, *_: object) -> None:
        """A line for every scrape and probe would drown the log."""


def serve(board: Board, host: str, port: int) -> WSGIServer:
    """Serves from its own threads, so that probes are answered while the worker compiles or is busy."""
    registry = CollectorRegistry()
    registry.register(BoardCollector(board))
    ProcessCollector(registry=registry)
    metrics = make_wsgi_app(registry)

    def route(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        path = environ["PATH_INFO"]
        if path == "/metrics":
            return metrics(environ, start_response)
        if path == "/healthz" or (path == "/readyz" and board.ready()):
            status = "200 OK"
        else:
            status = "503 Not Ready" if path == "/readyz" else "404 Not Found"
        start_response(status, [("Content-Type", "text/plain")])
        return [f"{status[4:].lower()}\n".encode()]

    class Server(ThreadingWSGIServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

    server = make_server(host, port, route, Server, _Quiet)
    Thread(target=server.serve_forever, name="metrics", daemon=True).start()
    return server
