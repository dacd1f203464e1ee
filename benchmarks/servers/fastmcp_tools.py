"""Tools made with FastMCP: `fastmcp_tools.py PORT`. `/open/mcp` takes anyone, and `/mcp` needs OAuth."""

import asyncio
import sys
from contextlib import asynccontextmanager
from typing import Annotated, Literal

import uvicorn
from fastmcp import Context, FastMCP  # type: ignore[import-not-found]
from fastmcp.exceptions import ToolError  # type: ignore[import-not-found]
from fastmcp.server.auth.auth import ClientRegistrationOptions  # type: ignore[import-not-found]
from fastmcp.server.auth.providers.in_memory import InMemoryOAuthProvider  # type: ignore[import-not-found]
from fastmcp.server.dependencies import get_access_token  # type: ignore[import-not-found]
from fastmcp.utilities.types import Image  # type: ignore[import-not-found]
from pydantic import BaseModel, Field
from starlette.applications import Starlette
from starlette.routing import Mount

PORT = int(sys.argv[1])
logins = InMemoryOAuthProvider(
    base_url=f"http://127.0.0.1:{PORT}", client_registration_options=ClientRegistrationOptions(enabled=True)
)
public, guarded = FastMCP("public"), FastMCP("guarded", auth=logins)
signed_in: dict[str, int] = {}


class Line(BaseModel):
    sku: str
    parts: list["Line"] = []


class Order(BaseModel):
    lines: list[Line]
    speed: Literal["slow", "fast"] = "slow"


@public.tool(annotations={"readOnlyHint": True})
def greet(name: str) -> str:
    """Greet someone."""
    return f"Hello, {name}"


@public.tool
def placeOrder(order: Order) -> Order:
    """Place an order."""
    return order


@public.tool(annotations={"destructiveHint": True})
def burn() -> str:
    """Burn everything."""
    raise ToolError("It is too wet.")


@public.tool
def draw() -> list:
    """Draw a dot."""
    return ["A dot", Image(data=b"\x89PNG" + bytes(40_000), format="png")]


@public.tool
def locate(region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]) -> str:
    """Name a region, which is also to be sent as a header."""
    return region


@public.tool
async def count(to: int, context: Context) -> int:
    """Count slowly."""
    for number in range(to):
        await context.report_progress(number, to, f"At {number}")
        await asyncio.sleep(0.1)
    return to


@guarded.tool(annotations={"readOnlyHint": True})
def whoami() -> int:
    """Number the access tokens in the order in which they are first seen."""
    return signed_in.setdefault(get_access_token().token, len(signed_in))


@guarded.tool
def expire(everything: bool = False) -> str:
    """End the access tokens, and perhaps the refresh tokens too."""
    logins.access_tokens.clear()
    if everything:
        logins.refresh_tokens.clear()
    return "done"


if __name__ == "__main__":
    first, second = public.http_app(), guarded.http_app()

    @asynccontextmanager
    async def lifespan(app):
        async with first.lifespan(app), second.lifespan(app):
            yield

    app = Starlette(routes=[Mount("/open", first), Mount("/", second)], lifespan=lifespan)
    uvicorn.run(app, host="127.0.0.1", port=PORT, log_level="warning")
