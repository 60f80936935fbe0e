"""A client for one server, for the primary that sentinels name, or for a Cluster."""

import ssl
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from redis.asyncio import ConnectionPool, Redis, RedisCluster, connection, sentinel
from redis.asyncio.cluster import ClusterNode
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import RedisError

from auditor.ledger.redis.url import RedisUrl
from auditor.util.origin import is_ip_address

Client = Redis | RedisCluster


def _tls_connection(url: RedisUrl, base: type[connection.SSLConnection]) -> type[Any]:
    class AnnouncedNode(base):  # type: ignore[valid-type,misc]
        """Clusters and sentinels announce IP addresses, which certificates seldom hold.

        Such a node may instead prove that it is a host of the URL.
        """

        _name: str | None = None

        def _connection_arguments(self) -> Mapping[str, Any]:
            return {**super()._connection_arguments(), "server_hostname": self._name}

        async def _connect(self) -> None:
            others = [host for host, _ in url.hosts] if is_ip_address(self.host) else []
            *earlier, last = dict.fromkeys([self.host, *others])
            for name in earlier:
                self._name = name
                with suppress(ssl.SSLCertVerificationError):
                    await super()._connect()
                    return
            self._name = last
            await super()._connect()

    return AnnouncedNode


class Servers:
    """`timeout` is how long a server may take to accept a connection or to answer."""

    def __init__(self, url: RedisUrl, timeout: float) -> None:
        self._url, self._timeout = url, timeout
        self._client: Client | None = None
        self._sentinels: list[Redis] = []

    async def client(self) -> Client:
        if not self._client:
            self._client = self._primary() if self._url.primary else await self._node()
        return self._client

    async def look_again(self) -> None:
        """After a failure, have the next call start from the URL, which may now lead elsewhere."""
        if isinstance(self._client, RedisCluster):
            # The client has replaced the URL's host by the nodes' addresses, which may all change.
            self._add_first_node(self._client)
        elif self._client:
            # A primary that has become a replica keeps its connections open.
            with suppress(RedisError, OSError):
                await self._client.connection_pool.disconnect(inuse_connections=False)

    async def close(self) -> None:
        for client in self._client, *self._sentinels:
            if client:
                await client.aclose()

    def _options(self, login: Mapping[str, str], timeout: float, retries: int) -> dict[str, Any]:
        return {
            "protocol": 2,
            "socket_timeout": timeout,
            "socket_connect_timeout": timeout,
            "retry": Retry(NoBackoff(), retries),
            **login,
            **({} if self._url.tls is None else {"ssl_check_hostname": True, **self._url.tls}),
        }

    def _primary(self) -> Redis:
        url = self._url
        # Sentinels are asked in turn, so a silent one must leave time for the next.
        asking = self._options(url.sentinel_login, self._timeout / 2, 0)
        asking["ssl"] = url.tls is not None
        sentinels: Any = sentinel.Sentinel(url.hosts, sentinel_kwargs=asking)
        self._sentinels = sentinels.sentinels
        options = self._options(url.login, self._timeout, 0)
        if url.tls is not None:
            options["connection_class"] = _tls_connection(
                url, sentinel.SentinelManagedSSLConnection
            )
        primary: Redis = sentinels.master_for(url.primary, db=url.db, **options)
        return primary

    async def _node(self) -> Client:
        url, (host, port) = self._url, self._url.hosts[0]
        kind = connection.Connection if url.tls is None else connection.SSLConnection
        options = self._options(url.login, self._timeout, 0)
        server = Redis.from_pool(ConnectionPool(kind, host=host, port=port, db=url.db, **options))
        try:
            # Unlike INFO, no access rule can deny HELLO.
            hello = await server.execute_command("HELLO")  # type: ignore[no-untyped-call]
        finally:
            await server.aclose()
        return self._cluster() if hello[hello.index(b"mode") + 1] == b"cluster" else server

    def _cluster(self) -> RedisCluster:
        # Its one retry is what makes it look again at who owns the slots.
        options = self._options(self._url.login, self._timeout, 1)
        cluster = RedisCluster(*self._url.hosts[0], ssl=self._url.tls is not None, **options)
        if self._url.tls is not None:
            kind = _tls_connection(self._url, connection.SSLConnection)
            cluster.get_connection_kwargs()["connection_class"] = kind
            cluster.nodes_manager.startup_nodes.clear()
            self._add_first_node(cluster)
        return cluster

    def _add_first_node(self, cluster: RedisCluster) -> None:
        options: dict[str, Any] = cluster.get_connection_kwargs()
        node = ClusterNode(*self._url.hosts[0], **options)
        cluster.nodes_manager.startup_nodes.setdefault(node.name, node)
