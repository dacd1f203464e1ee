"""The catalog's tools for a caller's own stored files."""

from app.core.wire import Done, Output
from app.runtime.context import RequestContext
from app.runtime.files.store import StoredFile, StoredFiles
from app.storage.audit import Record
from app.tools.builtin import NoArguments, catalog
from app.tools.responses import Stored


class FileList(Output):
    items: list[StoredFile]


@catalog.tool()
async def file_list(arguments: NoArguments, context: RequestContext, files: StoredFiles) -> FileList:
    """List your stored files, newest first, each with a fresh `url` for a person. To send one to an endpoint, give
    "ref:<path>" as a binary argument."""
    return FileList(await files.owned(context))


@catalog.tool(action="call", effect="destructive")
async def file_delete(arguments: Stored, context: RequestContext, files: StoredFiles, record: Record) -> Done:
    """Delete one of your stored files, to make room before it expires."""
    record.subject = arguments.path
    await files.remove(context, arguments.path)
    return Done(True)
