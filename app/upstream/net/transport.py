"""The interface through which every request leaves the service, so that a test can stand in for the network."""

from typing import Protocol

from app.upstream.net.outgoing import Answer, Budget, Outgoing


class Transport(Protocol):
    async def exchange(self, request: Outgoing, budget: Budget) -> Answer:
        """Sends the request once, following no redirect. Raises a `BridgeError` if no whole answer comes."""

    async def close(self) -> None: ...
