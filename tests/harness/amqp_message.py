"""An AMQP 1.0 message, section by section, through Proton's codec.

Proton's own Message hides what these tests are about: which sections and fields are present, and in which type.
"""

from dataclasses import dataclass, field
from typing import Any

from proton import Array, Data, Described, symbol, timestamp, ubyte, uint, ulong

HEADER, DELIVERY_ANNOTATIONS, ANNOTATIONS, PROPERTIES, APPLICATION_PROPERTIES = range(0x70, 0x75)
DATA, SEQUENCE, VALUE, FOOTER = range(0x75, 0x79)
# The fields in wire order, each with the type that a plain Python value is given.
_HEADER = {"durable": None, "priority": ubyte, "ttl": uint, "first_acquirer": None, "delivery_count": uint}
_PROPERTIES = {
    **dict.fromkeys(("message_id", "user_id", "to", "subject", "reply_to", "correlation_id")),
    **dict.fromkeys(("content_type", "content_encoding"), symbol),
    **dict.fromkeys(("absolute_expiry_time", "creation_time"), timestamp),
    **{"group_id": None, "group_sequence": uint, "reply_to_group_id": None},
}
Section = tuple[int, Any]


def value(content: Any) -> list[Section]:
    return [(VALUE, content)]


def data(*parts: bytes) -> list[Section]:
    return [(DATA, part) for part in parts]


def sequence(*parts: list[Any]) -> list[Section]:
    return [(SEQUENCE, part) for part in parts]


def typed(content: Any) -> Any:
    """A form of a value that equals another only if the AMQP types are equal too: to Python, int32(1) == 1."""
    match content:
        case dict():
            return {typed(key): typed(item) for key, item in content.items()}
        case list() | tuple():
            return [typed(item) for item in content]
        case Array():
            return ("array", content.type, typed(content.elements))
        case Described():
            return ("described", typed(content.descriptor), typed(content.value))
    return (type(content).__name__, content)


class _Codec(Data):
    """Reads binary as bytes, since Proton's view of it does not outlive the decoder."""

    get_mappings = {**Data.get_mappings, Data.BINARY: lambda codec: bytes(codec.get_binary())}


@dataclass
class AmqpMessage:
    """None and an empty map mean absent. `body` comes from value(), data() or sequence(); [] is no body."""

    body: list[Section] = field(default_factory=list)
    properties: dict[str, Any] = field(default_factory=dict)
    annotations: dict[str, Any] = field(default_factory=dict)
    delivery_annotations: dict[str, Any] = field(default_factory=dict)
    footer: dict[str, Any] = field(default_factory=dict)
    durable: bool | None = None
    priority: int | None = None
    ttl: int | None = None
    first_acquirer: bool | None = None
    delivery_count: int | None = None
    message_id: Any = None
    user_id: bytes | None = None
    to: str | None = None
    subject: str | None = None
    reply_to: str | None = None
    correlation_id: Any = None
    content_type: str | None = None
    content_encoding: str | None = None
    absolute_expiry_time: int | None = None
    creation_time: int | None = None
    group_id: str | None = None
    group_sequence: int | None = None
    reply_to_group_id: str | None = None

    @property
    def content(self) -> Any:
        """What the only body section holds."""
        [(_, content)] = self.body
        return content

    def _fields(self, layout: dict[str, Any]) -> list[Any]:
        given = [(getattr(self, name), kind) for name, kind in layout.items()]
        fields = [kind(item) if kind and item is not None else item for item, kind in given]
        while fields and fields[-1] is None:
            fields.pop()
        return fields

    def encode(self) -> bytes:
        def symbolic(entries: dict[str, Any]) -> dict[Any, Any]:
            return {symbol(key) if isinstance(key, str) else key: item for key, item in entries.items()}

        before = [
            (HEADER, self._fields(_HEADER)),
            (DELIVERY_ANNOTATIONS, symbolic(self.delivery_annotations)),
            (ANNOTATIONS, symbolic(self.annotations)),
            (PROPERTIES, self._fields(_PROPERTIES)),
            (APPLICATION_PROPERTIES, self.properties),
        ]
        after = [(FOOTER, symbolic(self.footer))] if self.footer else []
        encoded = b""
        for code, content in [*(section for section in before if section[1]), *self.body, *after]:
            # The descriptor is written here because Proton trims a described list's trailing nulls.
            codec = Data()
            codec.put_object(content)
            encoded += bytes([0x00, 0x53, code]) + bytes(codec.encode())
        return encoded

    @classmethod
    def decode(cls, encoded: bytes) -> "AmqpMessage":
        message = cls()
        maps = {
            DELIVERY_ANNOTATIONS: message.delivery_annotations,
            ANNOTATIONS: message.annotations,
            APPLICATION_PROPERTIES: message.properties,
            FOOTER: message.footer,
        }
        while encoded:
            codec = _Codec()
            encoded = encoded[codec.decode(encoded) :]
            codec.rewind()
            codec.next()
            section = codec.get_object()
            assert isinstance(section.descriptor, ulong)
            code, content = int(section.descriptor), section.value
            if code in maps:
                maps[code].update(content or {})
            elif code in (HEADER, PROPERTIES):
                vars(message).update(zip(_HEADER if code == HEADER else _PROPERTIES, content, strict=False))
            else:
                message.body.append((code, content))
        return message
