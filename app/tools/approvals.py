"""`system/approval`: the calls that wait for someone to approve them."""

from typing import Annotated

import msgspec
from msgspec import Meta
from msgspec.structs import replace
from sqlalchemy import Connection

from app.core.approvals import Approval, Status
from app.core.errors import BridgeError, not_found
from app.core.principal import Principal
from app.core.wire import Input, Output, Text, now
from app.runtime.approvals import SHOWN_BYTES
from app.runtime.places import Target
from app.storage import approvals
from app.storage.approvals import Held
from app.storage.audit import Record
from app.storage.database import Database
from app.tools.builtin import Module
from app.tools.paging import Options, page

LISTED_BYTES = 4096

approval = Module("system/approval", "Calls that wait for approval.", is_own=True)


class OneApproval(Input):
    id: Text


class Decision(OneApproval):
    approve: bool
    note: Annotated[Text, Meta(max_length=1000, description="The caller is shown it.")] | None = None


class ApprovalQuery(Options):
    status: Status | None = None


class ApprovalPage(Output):
    items: list[Approval]
    cursor: str | None = None


@approval.tool("list", action="call")
async def list_approvals(arguments: ApprovalQuery, principal: Principal, database: Database) -> ApprovalPage:
    """List your own held calls and those that you may decide, newest first. Only `get` shows a long request."""
    owner = None if principal.tool_rules("admin").allow else principal.owner

    def read(connection: Connection) -> ApprovalPage:
        seen = [each for each in approvals.newest_first(connection, owner, arguments.status) if _sees(principal, each)]
        shown, cursor = page(seen, arguments.limit, arguments.cursor)
        requests = approvals.requests(connection, [each.approval.id for each in shown], LISTED_BYTES)
        return ApprovalPage([_shown(principal, each, requests.get(each.approval.id)) for each in shown], cursor)

    return await database.read(read)


@approval.tool("get", action="call")
async def get_approval(arguments: OneApproval, principal: Principal, database: Database) -> Approval:
    """Show a held call, with the exact request that it would send."""
    return await _whole(principal, await _find(principal, arguments.id, database), database)


@approval.tool("decide", action="call", effect="write")
async def decide(arguments: Decision, principal: Principal, database: Database, record: Record) -> Approval:
    """Approve or deny another's held call. Its caller then repeats it."""
    record.subject = arguments.id
    held = await _find(principal, arguments.id, database)
    if not _may_decide(principal, held):
        message = "Whoever made a call cannot decide it. That takes an admin of the tool, or its person in the console."
        raise BridgeError("permission_denied", message, reason="own_approval")
    status: Status = "approved" if arguments.approve else "denied"
    held.approval = replace(
        held.approval, status=status, decided_by=principal.owner, decided_at=now(), note=arguments.note or None
    )
    if not await database.write(approvals.decide, held):
        status = (await _find(principal, arguments.id, database)).approval.status
        message = f"This call is no longer waiting: it is {status}."
        raise BridgeError("conflict", message, reason="already_decided", details={"status": status})
    record.subject = f"{arguments.id} {status}"
    return await _whole(principal, held, database)


async def _find(principal: Principal, approval_id: str, database: Database) -> Held:
    held = await database.read(approvals.find, approval_id)
    if held is None or not _sees(principal, held):
        raise not_found()
    return held


async def _whole(principal: Principal, held: Held, database: Database) -> Approval:
    requests = await database.read(approvals.requests, [held.approval.id], SHOWN_BYTES)
    return _shown(principal, held, requests.get(held.approval.id))


def _shown(principal: Principal, held: Held, request: bytes | None) -> Approval:
    can_decide = held.approval.status == "pending" and _may_decide(principal, held)
    return replace(held.approval, request=request and msgspec.Raw(request), can_decide=can_decide)


def _sees(principal: Principal, held: Held) -> bool:
    return principal.id == held.principal or _oversees(principal, held)


def _may_decide(principal: Principal, held: Held) -> bool:
    return principal.credential != held.credential and _oversees(principal, held)


def _oversees(principal: Principal, held: Held) -> bool:
    asked = held.approval
    tool = Target(
        path=asked.tool[1:],
        kind="",
        summary=asked.summary,
        effect=asked.effect,
        original_name=held.original_name,
        other_nodes=held.other_nodes,
    )
    return (principal.is_session and principal.owner == asked.owner) or tool.permits(principal, "admin", asked.effect)
