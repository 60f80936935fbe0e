"""The ledger on one Redis server or a Cluster, which any number of replicas may share.

A service's runs are split over shards by run id. A shard is a fixed set of keys with one hash
tag, so that one atomic script serves a whole batch and names every key that it touches.

url           the forms of the URL
servers       reaching one server, the primary that sentinels name, or a Cluster
client        calling scripts, and saying why a call failed
keys          shards and the names in them
redis_ledger  the interface
listing       the filtered lists of anomalies and suspects
scripts       the Lua that runs in Redis; `shard.lua` is put before each script for a shard,
              and `findings.lua` before those that handle anomalies or suspects
"""

from auditor.ledger.redis.redis_ledger import open_redis

__all__ = ["open_redis"]
