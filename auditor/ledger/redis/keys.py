"""The names of a service's keys, and which shard holds a run."""

import json
from binascii import crc32
from itertools import count
from urllib.parse import quote

import msgspec
from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot

from auditor.model.facts import RunKey

SERVICES = b"auditor:services"

#: Twelve split evenly over two, three, four, six or twelve nodes. It is part of the format.
CLUSTER_SHARDS = 12

#: In the order in which `shard.lua` and `membership.lua` take them.
_SHARD = ("runs", "keys", "due", "ages", "anomalous", "counts", "marks")
_SUSPECTS = ("suspects", "suspects-listed", "suspected")
_ANOMALIES = ("anomalies", "listed", "outbox", "attempts", "stream")
_MEMBERSHIP = ("fleet", "replicas", "gaps", "marks")


class Keys:
    def __init__(self, service: str, cluster: bool) -> None:
        name = quote(service, safe="@:")
        tags = _spread_tags(name) if cluster else [name]
        self.shards = [_named(tag, _SHARD + _SUSPECTS + _ANOMALIES) for tag in tags]
        #: Beside the first shard, so that if the membership is lost, that shard's marks show it.
        self.membership = _named(tags[0], _MEMBERSHIP)

    def shard_of(self, run_id: str) -> int:
        return crc32(run_id.encode()) % len(self.shards)


def _named(tag: str, names: tuple[str, ...]) -> list[bytes]:
    return [f"auditor:{{{tag}}}:{name}".encode() for name in names]


def _spread_tags(name: str) -> list[str]:
    """One tag in each equal range of slots. Taken as they come, they would load nodes unevenly."""
    tags: dict[int, str] = {}
    numbers = count()
    while len(tags) < CLUSTER_SHARDS:
        tag = f"{name}/{next(numbers)}"
        tags.setdefault(key_slot(tag.encode()) * CLUSTER_SHARDS // REDIS_CLUSTER_HASH_SLOTS, tag)
    return [tags[shard] for shard in range(CLUSTER_SHARDS)]


def field_of(run_id: str, scope: str = "") -> str:
    """A run's name in a shard. The id is quoted, so no other id's fields begin with it."""
    return msgspec.json.encode(run_id).decode() + scope


_raw_decode = json.JSONDecoder().raw_decode


def key_of(field: str) -> RunKey:
    run_id, end = _raw_decode(field)
    return run_id, field[end:]
