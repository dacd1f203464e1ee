"""`POST /admin/specs`: a document as the raw body, as a form's file, or by URL."""

from typing import Annotated, Any

from litestar import post
from litestar.datastructures import UploadFile
from litestar.di import NamedDependency as Given
from litestar.exceptions import HTTPException
from litestar.handlers import BaseRouteHandler
from msgspec import Meta
from yarl import URL

from app.admin.folders import DOMAIN, domain_for
from app.admin.publishing import Conditions, Publisher
from app.admin.reports import Report
from app.catalog.catalog import Catalog
from app.core.errors import invalid, limit_error, not_found
from app.core.principal import Principal
from app.core.spec_settings import SpecSettings
from app.core.upstream_settings import Binding
from app.core.wire import ONE_LINE, Input, convert
from app.schemas.structs import struct_schema
from app.settings import Settings
from app.storage.audit import Record
from app.storage.specs import Origin
from app.storage.uploads import Upload
from app.upstream.net.addresses import origins_of, web_url
from app.upstream.routing import check_settings
from app.web.admin.shared import Connection, administers, audited, documented, may_bind_secrets
from app.web.framework import AnyRequest
from app.web.http import context_of, error_of, read_body
from ingest.load.parse import decode
from ingest.rows import IngestError, Source

Line = Annotated[str, Meta(pattern=ONE_LINE, max_length=2000)]
BYTES = {"type": "string", "format": "binary"}
OVERLAY = "overlay"
STRICT = "Run the full check, and refuse on any problem."
PREVIEW = "Report what would change, and store nothing."
REFUSE_BREAKING = "Refuse a change that would break callers."
EXPECT_REVISION = "Refuse unless this is the current revision. 0 is a collection that does not exist."
EXPECT_DIGEST = "Refuse unless the document is the one for which a preview gave this `digest`."


class UploadFields(Input):
    """They come in the query or in a form, so the route reads them itself."""

    strict: Annotated[bool, Meta(description=STRICT)] = False
    preview: Annotated[bool, Meta(description=PREVIEW)] = False
    refuse_breaking: Annotated[bool, Meta(description=REFUSE_BREAKING)] = False
    expect_revision: Annotated[int, Meta(ge=0, description=EXPECT_REVISION)] | None = None
    expect_digest: Annotated[Line, Meta(description=EXPECT_DIGEST)] | None = None
    domain: Annotated[Line, Meta(description="The spec: up to 60 of a-z, 0-9, `_` and `-`. Required.")] = ""
    name: Annotated[Line, Meta(description="The collection. By default the file's name, else the domain.")] = ""
    base_url: Annotated[Line, Meta(description="Where calls go, in place of the document's servers.")] | None = None
    entry: Annotated[Line, Meta(description="The root file of a ZIP.")] | None = None
    url: Annotated[Line, Meta(description="Download the document from here.")] | None = None
    secret: Annotated[Line, Meta(description="A stored secret to send with the download.")] | None = None
    secret_as: Annotated[
        Line, Meta(description="`bearer`, `basic`, `digest`, `header:<name>`, `query:<name>` or `cookie:<name>`.")
    ] = "bearer"
    remote_refs: Annotated[bool, Meta(description="Follow references to other sites.")] = False


def _form_schema() -> dict[str, Any]:
    schema = struct_schema(UploadFields)
    overlays = {"type": "array", "items": BYTES, "description": "They replace the collection's `overlays`."}
    return schema | {"properties": schema["properties"] | {"file": BYTES, OVERLAY: overlays}}


async def any_spec_admin(connection: Connection, _: BaseRouteHandler) -> None:
    """Refuses before the body is read, as far as can be told without a form's fields."""
    principal, domain = context_of(connection.scope).principal, connection.query_params.get("domain", "")
    if not principal.administers_apis or (DOMAIN.fullmatch(domain) and not administers(principal, domain, "write")):
        raise not_found()


@post(
    "/specs",
    summary="Upload a document",
    guards=[any_spec_admin],
    middleware=[audited],
    **documented(UploadFields, {"application/octet-stream": BYTES, "multipart/form-data": _form_schema()}),
)
async def upload_document(
    request: AnyRequest,
    principal: Given[Principal],
    record: Given[Record],
    settings: Given[Settings],
    catalog: Given[Catalog],
    publisher: Given[Publisher],
) -> Report:
    given: dict[str, Any] = dict(request.query_params)
    content, file_name, overlays = await _read_content(request, settings.max_upload_bytes, given)
    fields = convert({name: value for name, value in given.items() if value != ""}, UploadFields, strict=False)
    upload = _upload_of(principal, catalog, fields, file_name)
    upload.overlays = convert({"overlays": overlays}, SpecSettings).overlays or None
    record.subject = f"{upload.domain}/{upload.name}"
    if upload.origin and content:
        raise invalid("Send either a document or a `url`, not both.")
    if fields.preview:
        record.outcome = "dry_run"
    conditions = Conditions(
        fields.strict, fields.preview, fields.refuse_breaking, fields.expect_revision, fields.expect_digest
    )
    if upload.origin:
        return await publisher.publish_url(upload, upload.origin, conditions)
    return await publisher.publish(upload, Source(content, fields.entry, remote_refs=fields.remote_refs), conditions)


async def _read_content(request: AnyRequest, limit: int, fields: dict[str, Any]) -> tuple[bytes, str, list[str]]:
    """Reads the document, its file name and any overlays. A form's other fields are added to `fields`."""
    if request.content_type[0] != "multipart/form-data" or "boundary" not in request.content_type[1]:
        return await read_body(request, "The upload", "max_upload_bytes", limit), "", []
    too_large = limit_error("The upload", "max_upload_bytes", limit)
    try:
        form = await request.form()
    except OSError as error:  # A large file is spooled to disk.
        raise error_of(error, request.scope) from error
    except (HTTPException, ValueError, LookupError) as error:
        is_too_large = isinstance(error, HTTPException) and error.status_code == 413
        raise too_large if is_too_large else invalid("The multipart form cannot be read. Send it again.") from error
    files = [name for name, value in form.multi_items() if name == "file" or isinstance(value, UploadFile)]
    if [name for name in files if name != OVERLAY] not in ([], ["file"]):
        raise invalid("A form takes one document, in the field `file`. Put a description of several files in a ZIP.")
    overlays = [await _overlay_text(part, index) for index, part in enumerate(form.getall(OVERLAY, [])) if part]
    fields.update({name: value for name, value in form.items() if name != OVERLAY})
    file = fields.pop("file", None) or ""
    content, name = (await file.read(), file.filename) if isinstance(file, UploadFile) else (file.encode(), "")
    if len(content) > limit:
        raise too_large
    return content, _printable(name), overlays


async def _overlay_text(part: UploadFile | str, index: int) -> str:
    try:
        return decode(await part.read()) if isinstance(part, UploadFile) else part
    except IngestError as error:
        raise invalid(f"Overlay {index + 1}: {error}", "bad_overlay", overlay=index, cause=str(error)) from None


def _upload_of(principal: Principal, catalog: Catalog, fields: UploadFields, file_name: str) -> Upload:
    if not fields.domain:
        raise invalid("`domain` is missing. Give it in the query, as in `?domain=petstore`, or in a multipart form.")
    if not DOMAIN.fullmatch(fields.domain):
        example = domain_for(fields.domain[:60])
        raise invalid(f"`domain` names the spec, in up to 60 of a-z, 0-9, `_` and `-`. Try `domain={example}`.")
    if not administers(principal, fields.domain, "write"):
        raise not_found()
    check_settings(SpecSettings(base_url=fields.base_url))
    origin = _origin_of(principal, fields)
    chosen = fields.name.strip() or file_name
    name = chosen or (origin and _printable(URL(origin.url).name)) or fields.domain
    upload = Upload(
        domain=fields.domain,
        name=name,
        author=principal.owner,
        base_url=fields.base_url,
        origin=origin,
        same_title_only=not chosen,
    )
    current = catalog.collections.get(upload.collection_id)
    if origin and current and current.origin and current.origin.url == origin.url:
        # The same URL again is the same document, and keeps the credential that it was added with.
        origin.credential = origin.credential or current.origin.credential
        upload.same_title_only = False
    return upload


def _origin_of(principal: Principal, fields: UploadFields) -> Origin | None:
    if not fields.url:
        if fields.secret:
            raise invalid("`secret` is for downloading a `url`. For calls, bind it in the spec's `auth` setting.")
        return None
    if web_url(fields.url) is None:
        raise invalid("`url` must be a whole http or https URL.")
    origin = Origin(fields.url.strip(), fields.entry, fields.remote_refs)
    if fields.secret:
        if not may_bind_secrets(principal):
            raise not_found()
        origin.credential = _credential_of(fields.secret, fields.secret_as, origin.url)
    return origin


def _credential_of(secret: str, kind: str, url: str) -> Binding:
    match kind.split(":", 1):
        case ["bearer" | "basic" | "digest"]:
            details = {"type": kind}
        case ["header" | "query" | "cookie" as location, name] if name:
            details = {"type": "apiKey", "in": location, "name": name}
        case _:
            raise invalid(
                "`secretAs` is `bearer`, `basic`, `digest`, `header:<name>`, `query:<name>` or `cookie:<name>`."
            )
    binding = convert({"secret": secret, "origins": origins_of(url), **details}, Binding)
    check_settings(SpecSettings(auth={"default": binding}))
    return binding


def _printable(name: str) -> str:
    return "".join(filter(str.isprintable, name))
