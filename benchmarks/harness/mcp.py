"""The official MCP client, for code that is not async."""

import asyncio
from contextlib import asynccontextmanager

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

MODES = {"2026-07-28": "auto", "2025-11-25": "legacy"}


class Mcp:
    def __init__(self, client, target="/~mcp", protocol="2026-07-28", **callbacks):
        self._callbacks = callbacks
        self._url, self._key, self._protocol = client.url + target, client.key, protocol

    def pages(self):
        async def read(session):
            pages = [await session.list_tools()]
            while pages[-1].next_cursor:
                pages.append(await session.list_tools(cursor=pages[-1].next_cursor))
            return pages

        return self._run(read)

    def instructions(self):
        async def read(session):
            return session.instructions

        return self._run(read)

    def tools(self):
        return {tool.name: tool for page in self.pages() for tool in page.tools}

    def call(self, name, arguments=None, **options):
        return self._run(lambda session: session.call_tool(name, arguments, **options))

    def _run(self, use):
        async def run():
            async with self._session() as session:
                assert session.protocol_version == self._protocol
                try:
                    return await use(session)
                except Exception as error:  # Raised outside, where no task group wraps it.
                    return error

        if isinstance(result := asyncio.run(run()), Exception):
            raise result
        return result

    @asynccontextmanager
    async def _session(self):
        headers = {"authorization": f"Bearer {self._key}"}
        async with (
            httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False, verify=False) as http,
            Client(
                streamable_http_client(self._url, http_client=http), mode=MODES[self._protocol], **self._callbacks
            ) as session,
        ):
            yield session
