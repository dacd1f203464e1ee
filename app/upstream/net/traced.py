"""A transport that gives each request a span, while tracing is on."""

from app.core import tracing
from app.upstream.net.outgoing import Answer, Budget, Outgoing
from app.upstream.net.transport import Transport


class Traced:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport

    async def exchange(self, request: Outgoing, budget: Budget) -> Answer:
        if (tracer := tracing.tracer) is None:
            return await self._transport.exchange(request, budget)
        with tracer.request(request.method, request.url.host or "", request.url.port, request.headers) as span:
            answer = await self._transport.exchange(request, budget)
            failure = str(answer.status) if answer.status >= 400 else None
            tracer.describe(span, {"http.response.status_code": answer.status}, failure)
            return answer

    async def close(self) -> None:
        await self._transport.close()
