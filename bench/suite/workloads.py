"""The messages that are measured, and what each contestant must make of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

KIB, MIB = 1024, 1024 * 1024
WINDOW = 1000  # messages on their way at once: a JMS client's prefetch
WINDOW_BYTES = 8 * MIB


@dataclass(frozen=True)
class Messages:
    """A seeded set of messages. Sizes vary by a quarter either way, except that a large set is one message."""

    kind: str = "text"
    size: int = KIB
    properties: int = 8
    named: tuple[str, ...] = ()  # further string properties
    synchronous: bool = False  # an OpenWire sender asks for an answer to each

    @property
    def window(self) -> int:
        return 1 if self.synchronous else max(1, min(WINDOW, WINDOW_BYTES // self.size))

    def words(self, seed: int) -> dict[str, object]:
        samples = max(1, min(256, MIB // self.size))
        shape = {"kind": self.kind, "size": self.size, "properties": self.properties, "named": ",".join(self.named)}
        return {"seed": seed, "samples": samples, **shape}


@dataclass(frozen=True)
class Workload:
    """The peers have neither rules nor a window, so they carry the same messages without."""

    name: str
    messages: Messages = Messages()
    rules: Sequence[Mapping[str, Any]] | None = None
    # The named properties that the rules leave, by the protocol in which the message arrives.
    ruled: Mapping[str, tuple[str, ...]] | None = None
    selector: str | None = None
    tls: bool = False
    sends: bool | None = None  # whether it concerns only sending clients or only receiving ones

    def applies(self, sends: bool) -> bool:
        return self.sends in (None, sends)

    def expected(self, protocol: str) -> Messages:
        return replace(self.messages, named=self.ruled[protocol]) if self.ruled else self.messages


PLAIN = (Workload("100 B", Messages(size=100)), Workload("1 KiB"))

_RENAMING = {"rename": {"tenantId": "tenant_id", "site": "shop"}, "drop": ["debug"], "set": {"origin": "erp"}}
_OTHER_RULES = [{"match": {"destination": f"queue://other{n}.>"}, "properties": {"drop": ["a"]}} for n in range(100)]
_IDENTIFIED = Messages(named=("MessageDeduplicationId",))

FEATURES = (
    Workload("bytes", Messages("bytes")),
    Workload("map", Messages("map")),
    Workload("stream", Messages("stream")),
    Workload("non-ASCII", Messages("world")),
    Workload("50 properties", Messages(properties=50)),
    Workload(
        "rules",
        Messages(named=("tenantId", "shop", "debug")),
        rules=[*_OTHER_RULES, {"match": {"destination": "queue://bench.>"}, "properties": _RENAMING}],
        ruled={"amqp": ("tenant_id", "shop", "origin"), "openwire": ("tenantId", "site", "debug")},
    ),
    Workload(
        "selector",
        Messages(named=("origin", "channel")),
        selector="origin IN ('crm', 'erp') AND channel LIKE 'e%p' AND (weight IS NULL OR weight > 10)",
        sends=False,
    ),
    Workload("dedup by id", _IDENTIFIED, sends=True),
    Workload("dedup by content", rules=[{"dedup": {"content": True}}], sends=True),
    Workload("dedup on delivery", _IDENTIFIED, rules=[{"dedup": {"on_delivery": True}}], sends=False),
    Workload("TLS", tls=True),
)

LARGE = (
    Workload("64 KiB", Messages(size=64 * KIB)),
    Workload("1 MiB", Messages(size=MIB)),
    Workload("16 MiB", Messages(size=16 * MIB)),
)

ONE_AT_A_TIME = Workload("1 KiB", Messages(synchronous=True))
SHARED_WINDOW = Workload("Valkey", _IDENTIFIED, sends=True)
