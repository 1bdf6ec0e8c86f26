"""Calls Java in a long-lived JVM (tests/peers/driver), keeping exact types.

None, bool, str, bytes, list and dict are Java's null, Boolean, String, byte[], List and Map. The classes below are
the other boxed types, and are equal only to their own kind. A bare number stands for a primitive.
"""

import base64
import itertools
import json
import subprocess
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import Any

from . import java

CALL_TIMEOUT = 60
MODULES = {"6": "driver/v6", "5": "driver/v5", "qpid": "driver/qpid"}


@dataclass(frozen=True)
class Boxed:
    value: Any


class Byte(Boxed): ...


class Short(Boxed): ...


class Integer(Boxed): ...


class Long(Boxed): ...


class Float(Boxed): ...


class Double(Boxed): ...


class Character(Boxed): ...


_PARSERS: dict[type[Boxed], Callable[[str], Any]] = {
    **dict.fromkeys((Byte, Short, Integer, Long), int),
    **dict.fromkeys((Float, Double), float),
    Character: str,
}
_BOXED = {kind.__name__: kind for kind in _PARSERS}


class JavaError(Exception):
    """`kind` is the simple name of the exception's class, and `classes` adds those of its superclasses."""

    def __init__(self, error: dict[str, Any]) -> None:
        self.classes: list[str] = error["classes"]
        self.kind: str = self.classes[0]
        self.message: str = error["message"]
        self.cause = JavaError(error["cause"]) if error["cause"] else None
        super().__init__(f"{self.kind}: {self.message}" + (f" (caused by {self.cause})" if self.cause else ""))


class JavaObject:
    """Any public method of the object can be called on it; `later` starts one without waiting."""

    def __init__(self, driver: "Driver", handle: int) -> None:
        self._driver, self._handle = driver, handle

    def later(self, method: str, *args: Any) -> "Future[Any]":
        return self._driver.request({"target": _encode(self)}, method, args)

    def __getattr__(self, method: str) -> Callable[..., Any]:
        if method.startswith("_"):
            raise AttributeError(method)
        return partial(self._call, method)

    def _call(self, method: str, *args: Any) -> Any:
        return self.later(method, *args).result(CALL_TIMEOUT)


def _encode(value: Any) -> Any:
    match value:
        case JavaObject():
            return {"handle": value._handle}
        case Float() | Double():
            return {type(value).__name__: json.dumps(value.value)}
        case Boxed():
            return {type(value).__name__: value.value}
        case bytes():
            return {"bytes": base64.b64encode(value).decode()}
        case dict():
            return {"map": {key: _encode(item) for key, item in value.items()}}
        case list() | tuple():
            return [_encode(item) for item in value]
        case float():
            return _encode(Double(value))
    return value


class Driver:
    """A JVM with one stock client: ActiveMQ's "5" or "6", or "qpid". Calls may come from several threads."""

    def __init__(self, client: str, options: Sequence[str] = ()) -> None:
        self.client = client
        trust = "-Dorg.apache.activemq.SERIALIZABLE_PACKAGES=*"
        self._jvm = subprocess.Popen(
            java.command(MODULES[client], "Driver", [*java.QUICK_START, trust, *options]),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        self._ids = itertools.count()
        self._waiting: dict[int, Future[Any]] = {}
        self._writing = threading.Lock()
        threading.Thread(target=self._read_replies, daemon=True).start()

    def __enter__(self) -> "Driver":
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def kill(self) -> None:
        self._jvm.kill()
        self._jvm.wait()

    def new(self, java_class: str, *args: Any) -> Any:
        return self.static(java_class, "new", *args)

    def static(self, java_class: str, method: str, *args: Any) -> Any:
        return self.request({"class": java_class}, method, args).result(CALL_TIMEOUT)

    def request(self, subject: dict[str, Any], method: str, args: Sequence[Any]) -> "Future[Any]":
        assert self._jvm.stdin
        reply: Future[Any] = Future()
        with self._writing:
            number = next(self._ids)
            self._waiting[number] = reply
            line = json.dumps({"id": number, **subject, "method": method, "args": _encode(args)})
            self._jvm.stdin.write(line.encode() + b"\n")
            self._jvm.stdin.flush()
        return reply

    def _read_replies(self) -> None:
        assert self._jvm.stdout
        for line in self._jvm.stdout:
            if not line.endswith(b"\n"):
                break
            reply = json.loads(line)
            waiting = self._waiting.pop(reply["id"])
            if "error" in reply:
                waiting.set_exception(JavaError(reply["error"]))
            else:
                waiting.set_result(self._decode(reply["result"]))
        for waiting in list(self._waiting.values()):
            waiting.set_exception(RuntimeError("the JVM has exited"))

    def _decode(self, value: Any) -> Any:
        match value:
            case list():
                return [self._decode(item) for item in value]
            case {"handle": handle}:
                return JavaObject(self, handle)
            case {"bytes": text}:
                return base64.b64decode(text)
            case {"map": entries}:
                return {key: self._decode(item) for key, item in entries.items()}
            case {"error": error}:
                return JavaError(error)
            case dict():
                [(name, text)] = value.items()
                return _BOXED[name](_PARSERS[_BOXED[name]](text))
        return value
