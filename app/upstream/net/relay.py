"""A proxy on loopback that leads to one origin, for a library that opens its own connections.

Such a library would follow a redirect anywhere, and dial whatever DNS tells it. Through this, it obeys the guard.
"""

import asyncio
import socket
from asyncio import StreamReader, StreamWriter
from contextlib import suppress
from ipaddress import ip_address

from yarl import URL

from app.upstream.net.addresses import AllowedHosts, origin_of, web_url
from app.upstream.net.connection_errors import PrivateAddress

PIECE_BYTES = 256 * 1024


class Relay:
    def __init__(self, url: URL, allowed: AllowedHosts | None, seconds: float) -> None:
        """With no `allowed`, an admin named the origin, so any address will do."""
        self.failure: OSError | None = None
        """Why the last attempt to connect failed, if it did."""
        self._url = url
        self._allowed = None if allowed is None or allowed.names(url.raw_host or "") else allowed
        self._seconds = seconds
        self._clients: set[asyncio.Task[None]] = set()

    async def start(self) -> str:
        """Gives the URL of the proxy."""
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0)
        return f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"

    async def close(self) -> None:
        self._server.close()
        for client in self._clients:
            client.cancel()
        await asyncio.gather(*self._clients, return_exceptions=True)

    def _accept(self, reader: StreamReader, writer: StreamWriter) -> None:
        self._clients.add(task := asyncio.create_task(self._serve(reader, writer)))
        task.add_done_callback(self._clients.discard)
        task.add_done_callback(lambda _: writer.close())

    async def _serve(self, reader: StreamReader, writer: StreamWriter) -> None:
        with suppress(OSError, EOFError, asyncio.LimitOverrunError):
            async with asyncio.timeout(self._seconds):
                head = await reader.readuntil(b"\r\n\r\n")
            method, _, rest = head.decode("latin-1").partition(" ")
            target = rest.partition(" ")[0]
            asked = web_url(f"https://{target}" if method == "CONNECT" else target, encoded=True)
            # Later requests on this connection are not read. Whatever they name, they reach only this origin.
            if asked is None or origin_of(asked) != origin_of(self._url):
                writer.write(b"HTTP/1.1 421 Misdirected Request\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
                return
            far_reader, far_writer = await self._dial()
            try:
                if method == "CONNECT":
                    writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
                else:
                    far_writer.write(head)
                await asyncio.gather(_pipe(reader, far_writer), _pipe(far_reader, writer))
            finally:
                far_writer.transport.abort()

    async def _dial(self) -> tuple[StreamReader, StreamWriter]:
        """Dials the very addresses that were checked."""
        url, failure = self._url, OSError()
        try:
            async with asyncio.timeout(self._seconds):
                found = await asyncio.get_running_loop().getaddrinfo(url.raw_host, url.port, type=socket.SOCK_STREAM)
                addresses = [ip_address(address[0]) for *_, address in found]
                failure = PrivateAddress()
                for address in filter(self._allowed.permits, addresses) if self._allowed else addresses:
                    try:
                        streams = await asyncio.open_connection(str(address), url.port)
                    except OSError as error:
                        failure = error
                    else:
                        self.failure = None
                        return streams
        except OSError as error:
            failure = error
        self.failure = failure
        raise failure


async def _pipe(reader: StreamReader, writer: StreamWriter) -> None:
    with suppress(OSError):
        while not writer.is_closing() and (piece := await reader.read(PIECE_BYTES)):
            if not writer.is_closing():
                writer.write(piece)
                await writer.drain()
    writer.close()
