"""Settings of the process. Each field is read from the variable `SPECBRIDGE_<NAME>`; docs/settings.md explains them."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct, field
from platformdirs import user_data_dir

from ingest.rows import MEGABYTE, Limits

PREFIX = "SPECBRIDGE_"
_SERVER_URL = re.compile(r"(?P<origin>https?://(?:[\w.-]+|\[[\da-fA-F:.]+\])(?::\d{1,5})?)(?:[/?]\S*)?")
_NEEDS = (
    ("oidc_issuer", "oidc_client_id"),
    ("oidc_issuer", "public_url"),
    ("oidc_client_id", "oidc_issuer"),
    ("approval_webhook_url", "approval_webhook_secret"),
    # The link in a webhook must not come from a caller's Host header.
    ("approval_webhook_url", "public_url"),
)

Count = Annotated[int, Meta(ge=1)]
# The upper bounds keep dates within the calendar.
Seconds = Annotated[float, Meta(gt=0, le=10**9)]
Days = Annotated[float, Meta(gt=0, le=36_500)]


class SetupError(Exception):
    """The service cannot start. The message says what to change."""


class Settings(Struct, frozen=True, kw_only=True):
    home: str = field(default_factory=lambda: user_data_dir("specbridge"))
    database_url: str = ""
    admin_key: str = ""
    secret_key: str = ""
    public_url: str = ""
    allow_hosts: str = ""
    allow_origins: str = ""
    remote_hosts: str = ""
    use_proxy_variables: bool = False
    redis_url: str = ""
    log_format: Literal["text", "json"] = "text"
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    embeddings: str = "Xenova/all-MiniLM-L6-v2"
    embeddings_model: str = ""
    embeddings_key: str = ""

    oidc_issuer: str = ""
    oidc_client_id: str = ""
    oidc_client_secret: str = ""
    oidc_scopes: str = ""
    oidc_recheck_seconds: Seconds = 900
    session_seconds: Seconds = 43_200
    sign_in_seconds: Seconds = 900
    access_token_seconds: Seconds = 3600
    grant_days: Days = 30
    unused_clients: Count = 5000
    approval_seconds: Seconds = 3600
    approval_webhook_url: str = ""
    approval_webhook_secret: str = ""

    max_upload_bytes: Count = 64 * MEGABYTE
    max_import_bytes: Count = 4096 * MEGABYTE
    max_unpacked_bytes: Count = 256 * MEGABYTE
    max_unpacked_files: Count = 20_000
    max_nesting: Count = 256
    max_alias_expansion: Count = 100
    max_argument_bytes: Count = 16 * MEGABYTE
    max_reply_bytes: Count = 32 * MEGABYTE
    upstream_timeout: Seconds = 30
    max_call_seconds: Seconds = 300
    upstream_connections: Count = 64
    ingest_timeout: Seconds = 300
    work_seconds: Seconds = 10
    work_bytes: Count = 600 * MEGABYTE
    caller_requests: Count = 512
    caller_bytes: Count = 32 * MEGABYTE

    script_seconds: Seconds = 120
    script_cpu_seconds: Seconds = 10
    script_bytes: Count = 128 * MEGABYTE
    script_calls: Count = 500
    script_calls_at_once: Count = 8
    script_output_bytes: Count = 8 * 1024
    script_workers: Count = 16
    caller_scripts: Count = 4

    max_file_bytes: Count = 2048 * MEGABYTE
    caller_file_bytes: Count = 4096 * MEGABYTE
    caller_files: Count = 1000
    stored_file_bytes: Count = 16384 * MEGABYTE
    file_seconds: Seconds = 86_400
    file_link_seconds: Seconds = 3600
    file_transfer_seconds: Seconds = 3600

    max_entry_bytes: Count = 256 * MEGABYTE
    store_bytes: Count = 1024 * MEGABYTE
    store_entries: Count = 100_000
    all_store_bytes: Count = 8192 * MEGABYTE
    entry_link_seconds: Seconds = 900

    max_mounts: Count = 2000
    max_mount_tools: Count = 5000
    mount_refresh_seconds: Seconds = 300

    device_call_seconds: Seconds = 60
    device_lease_seconds: Seconds = 60
    device_offline_seconds: Seconds = 86_400
    device_operations: Count = 1000
    device_ended_operations: Count = 10_000

    inline_reply_bytes: Count = 32 * 1024
    stored_reply_seconds: Seconds = 3600
    stored_reply_bytes: Count = 512 * MEGABYTE
    mcp_endpoint_tools: Annotated[int, Meta(ge=0)] = 40
    keep_revisions: Count = 50
    audit_days: Days = 30
    audit_arguments: bool = False

    def __post_init__(self) -> None:
        if not (self.admin_key.isascii() and self.admin_key.isprintable()):
            raise SetupError("SPECBRIDGE_ADMIN_KEY must be printable ASCII, since it is sent in a header.")
        for name in ("public_url", "oidc_issuer"):
            if getattr(self, name) and not re.fullmatch(r"https?://[^\s/?#@]+(/[^\s?#]*)?", getattr(self, name)):
                raise SetupError(f"{PREFIX}{name.upper()} must look like https://host or https://host/prefix.")
        if self.approval_webhook_url and not _SERVER_URL.fullmatch(self.approval_webhook_url):
            raise SetupError("SPECBRIDGE_APPROVAL_WEBHOOK_URL must look like https://host/path, with no password.")
        for name, needed in _NEEDS:
            if getattr(self, name) and not getattr(self, needed):
                raise SetupError(f"{PREFIX}{name.upper()} needs {PREFIX}{needed.upper()}.")
        if self.secret_key and not all(key.strip() for key in self.secret_key.split(",")):
            raise SetupError("SPECBRIDGE_SECRET_KEY has an empty key. Give one key, or several as `new,old`.")
        if "://" in self.embeddings and not _SERVER_URL.fullmatch(self.embeddings):
            raise SetupError(
                "A URL in SPECBRIDGE_EMBEDDINGS must look like https://host/v1, with no user or password. "
                "A key goes in SPECBRIDGE_EMBEDDINGS_KEY."
            )
        # Paths are appended to it as it is.
        msgspec.structs.force_setattr(self, "public_url", self.public_url.rstrip("/"))

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> "Settings":
        values = {}
        for setting in msgspec.structs.fields(cls):
            variable = PREFIX + setting.name.upper()
            if text := environment.get(variable, "").strip():
                try:
                    values[setting.name] = msgspec.convert(text, setting.type, strict=False)
                except msgspec.ValidationError as error:
                    raise SetupError(f"{variable} is not valid: {error}") from None
        return cls(**values)

    @property
    def home_path(self) -> Path:
        return Path(self.home).expanduser().absolute()

    @property
    def embeddings_are_off(self) -> bool:
        return self.embeddings.lower() == "off"

    @property
    def embeddings_name(self) -> str:
        """The model as messages name it. Of a URL it shows just the origin, since the rest may hold a key."""
        server = _SERVER_URL.fullmatch(self.embeddings)
        return f"at {server['origin']}" if server else self.embeddings

    @property
    def ingest_limits(self) -> Limits:
        return Limits(self.max_unpacked_bytes, self.max_unpacked_files, self.max_nesting, self.max_alias_expansion)
