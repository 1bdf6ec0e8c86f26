"""A TCP relay on loopback that a test can stall, cut or make dribble."""

import contextlib
import socket
import threading

from .process import HOST, free_port


class Proxy:
    """Relays to `target_port`, writing at most `piece` bytes at a time. Use it in a `with` block.

    The target gets `preface` before each client's bytes, as it would a load balancer's PROXY header.
    """

    def __init__(self, target_port: int, piece: int = 65536, preface: bytes = b"") -> None:
        self.port = free_port()
        self.connections = 0  # relayed so far
        self._target_port, self._piece, self._preface = target_port, piece, preface
        self._listener = socket.create_server((HOST, self.port))
        self._sockets: list[socket.socket] = []
        self._requests_flow, self._replies_flow = threading.Event(), threading.Event()
        self.release()
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self) -> "Proxy":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def url(self, scheme: str) -> str:
        return f"{scheme}://{HOST}:{self.port}"

    def hold_requests(self) -> None:
        self._requests_flow.clear()

    def hold_replies(self) -> None:
        self._replies_flow.clear()

    def release(self) -> None:
        self._requests_flow.set()
        self._replies_flow.set()

    def cut(self) -> None:
        """Ends the present connections, dropping whatever is held. New ones are relayed as usual."""
        sockets, self._sockets = self._sockets, []
        for end in sockets:
            _shut(end)
        self.release()

    def close(self) -> None:
        _shut(self._listener)
        self.cut()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                far = socket.socket()
                if far.connect_ex((HOST, self._target_port)):
                    _shut(near)
                    _shut(far)
                    continue
                far.sendall(self._preface)
                self._sockets += [near, far]
                self.connections += 1
                for ends in ((near, far, self._requests_flow), (far, near, self._replies_flow)):
                    ends[1].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._pump, args=ends, daemon=True).start()

    def _pump(self, source: socket.socket, sink: socket.socket, flowing: threading.Event) -> None:
        with contextlib.suppress(OSError):
            while piece := source.recv(self._piece):
                flowing.wait()
                sink.sendall(piece)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_WR)


def _shut(end: socket.socket) -> None:
    with contextlib.suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
    end.close()
