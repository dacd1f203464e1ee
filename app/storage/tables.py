"""The tables. A change here needs a new migration in alembic/versions."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Dialect,
    Float,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
)

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)


class Instant(TypeDecorator[datetime]):
    """A time in UTC. SQLite has no zones, so both databases store it without one."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


def required(name: str, *type_and_keys: Any, **options: Any) -> Column[Any]:
    return Column(name, *type_and_keys, nullable=False, **options)


def of_collection(**options: Any) -> Column[str]:
    return required("collection_id", Text, ForeignKey("collections.id", ondelete="CASCADE"), **options)


# One row. Every change to the catalog raises `sequence`, and so waits for the change before it.
installation = Table(
    "installation",
    metadata,
    Column("id", Text, primary_key=True),
    required("sequence", BigInteger),
)

# When each thing last changed, which is all that a process needs to catch up.
changes = Table(
    "changes",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("subject", Text, primary_key=True),
    required("sequence", BigInteger, index=True),
)

specs = Table(
    "specs",
    metadata,
    Column("id", Text, primary_key=True),
    required("domain", Text, unique=True),
    required("settings", JSON),
)

collections = Table(
    "collections",
    metadata,
    Column("id", Text, primary_key=True),
    required("spec_id", Text, ForeignKey("specs.id", ondelete="CASCADE")),
    required("name", Text),
    required("slug", Text),
    required("title", Text),
    required("settings", JSON),
    required("revision", Integer),
    required("count_tags", Integer),
    required("count_methods", Integer),
    required("updated_at", Instant),
    Column("origin", JSON(none_as_null=True)),
    required("checked_at", Instant),
    Column("refresh_error", Text),
    UniqueConstraint("spec_id", "slug"),
)

# The large parts of a collection, apart so that listing collections never reads them.
documents = Table(
    "documents",
    metadata,
    of_collection(primary_key=True),
    required("outline", JSON),
    required("usage", JSON),
    required("problems", JSON),
    required("schemas", LargeBinary),
)

revisions = Table(
    "revisions",
    metadata,
    of_collection(primary_key=True),
    Column("number", Integer, primary_key=True),
    required("created_at", Instant),
    required("author", Text),
    required("reason", Text),
    required("version", Text),
    required("count_methods", Integer),
    required("added", Integer),
    required("removed", Integer),
    required("changed", Integer),
    required("digest", Text),
    required("source", LargeBinary),
    Column("origin", JSON(none_as_null=True)),
)

tags = Table(
    "tags",
    metadata,
    Column("id", Text, primary_key=True),
    of_collection(index=True),
    required("title", Text),
    required("slug", Text),
    required("description", Text),
)

endpoints = Table(
    "endpoints",
    metadata,
    Column("id", Text, primary_key=True),
    of_collection(index=True),
    required("identity", Text),
    required("method", Text),
    required("path", Text),
    required("summary", Text),
    required("effect", Text),
    required("tag_ids", JSON),
    required("node", Text),
    required("name", Text),
    required("digest", Text),
    required("keywords", JSON),
    required("suppliers", JSON),
    required("operation", LargeBinary),
)

# Outlives the endpoint, so that an operation that returns gets its path back and no other ever does.
tool_paths = Table(
    "tool_paths",
    metadata,
    of_collection(primary_key=True),
    Column("identity", Text, primary_key=True),
    required("node", Text),
    required("name", Text),
)

# What `serve` last read from disk. Outlives the collection, so that a restart does not undo a delete.
seeds = Table(
    "seeds",
    metadata,
    Column("collection_id", Text, primary_key=True),
    required("digest", Text),
    Column("mock", Boolean),
)

keys = Table(
    "keys",
    metadata,
    Column("id", Text, primary_key=True),
    required("digest", Text, unique=True),
    required("record", JSON),
)

secrets = Table(
    "secrets",
    metadata,
    Column("name", Text, primary_key=True),
    required("ciphertext", Text),
    required("updated_at", Instant),
)

roles = Table(
    "roles",
    metadata,
    Column("name", Text, primary_key=True),
    required("record", JSON),
)

people = Table(
    "people",
    metadata,
    Column("id", Text, primary_key=True),
    required("record", JSON),
    # The identity provider's refresh token.
    Column("ciphertext", Text),
)

# A caller's own credential for an API.
accounts = Table(
    "accounts",
    metadata,
    Column("id", Text, primary_key=True),
    required("owner", Text, index=True),
    required("domain", Text),
    required("scheme", Text),
    required("origins", JSON),
    required("ciphertext", Text),
    required("connected_at", Instant),
)

# An invitation to connect an account.
account_links = Table(
    "account_links",
    metadata,
    Column("id", Text, primary_key=True),
    required("account_id", Text, index=True),
    required("record", JSON),
    Column("state", Text, index=True),
    required("expires_at", Instant, index=True),
)

clients = Table(
    "clients",
    metadata,
    Column("id", Text, primary_key=True),
    required("record", JSON),
    required("is_used", Boolean),
    required("expires_at", Instant, index=True),
)

grants = Table(
    "grants",
    metadata,
    Column("id", Text, primary_key=True),
    required("holder", Text, index=True),
    Column("client_id", Text),
    required("record", JSON),
    required("renewed_at", Instant),
    required("expires_at", Instant, index=True),
)

tokens = Table(
    "tokens",
    metadata,
    Column("digest", Text, primary_key=True),
    required("grant_id", Text, ForeignKey("grants.id", ondelete="CASCADE"), index=True),
    required("kind", Text),
    # The digest of what may be exchanged next: a code until it is used, or the newest refresh token.
    Column("turn", Text),
    required("terms", JSON),
    required("expires_at", Instant, index=True),
)

approvals = Table(
    "approvals",
    metadata,
    Column("id", Text, primary_key=True),
    required("holder", Text, index=True),
    required("principal", Text, index=True),
    required("owner", Text, index=True),
    required("status", Text),
    required("fingerprint", Text),
    required("record", JSON),
    required("request", LargeBinary),
    required("created_at", Instant),
    required("expires_at", Instant, index=True),
    # When the webhook is next to be told of it.
    Column("notify_at", Instant, index=True),
)

mounts = Table(
    "mounts",
    metadata,
    Column("path", Text, primary_key=True),
    required("kind", Text),
    required("record", JSON),
    required("health", JSON),
    required("digest", Text),
    # When its tools are to be listed next.
    Column("due_at", Instant, index=True),
)

# Each mount's last good list.
mount_tools = Table(
    "mount_tools",
    metadata,
    Column("id", Text, primary_key=True),
    required("mount", Text, ForeignKey("mounts.path", ondelete="CASCADE"), index=True),
    required("position", Integer),
    required("node", Text),
    required("name", Text),
    required("summary", Text),
    required("effect", Text),
    required("description", Text),
    required("parameters", Text),
    required("detail", LargeBinary),
)

notes = Table(
    "notes",
    metadata,
    Column("path", Text, primary_key=True),
    required("text", Text),
    required("updated_at", Instant),
    required("updated_by", Text),
)

remote_hosts = Table(
    "remote_hosts",
    metadata,
    Column("host", Text, primary_key=True),
    required("updated_at", Instant),
)

plugins = Table(
    "plugins",
    metadata,
    Column("id", Text, primary_key=True),
    required("record", JSON),
)

# Where a device's socket is, if it has one.
devices = Table(
    "devices",
    metadata,
    Column("path", Text, ForeignKey("mounts.path", ondelete="CASCADE"), primary_key=True),
    required("device_id", Text, unique=True),
    Column("session", Text),
    Column("replica", Text),
    required("last_seen_at", Instant),
)

# A live call that passes between two replicas. Its content is the call's frame, and then the answer's.
device_calls = Table(
    "device_calls",
    metadata,
    Column("id", Text, primary_key=True),
    required("origin", Text),
    required("replica", Text),
    required("session", Text),
    required("stage", Text),
    required("expires_at", Instant),
    required("content", LargeBinary),
)

operations = Table(
    "operations",
    metadata,
    Column("number", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    required("id", Text, unique=True),
    required("device_id", Text),
    required("device_holder", Text),
    required("owner", Text, index=True),
    required("state", Text),
    Column("lease_until", Instant),
    # When it ended, or else when it expires.
    required("ends_at", Instant, index=True),
    Column("repeat_key", Text, unique=True),
    required("record", JSON),
    required("content", LargeBinary),
    Index(None, "state", "device_id"),
)

tool_sets = Table(
    "tool_sets",
    metadata,
    Column("name", Text, primary_key=True),
    required("record", JSON),
)

# What configuration files declare.
managed = Table(
    "managed",
    metadata,
    Column("id", Text, primary_key=True),
    required("record", JSON),
)

feedback = Table(
    "feedback",
    metadata,
    Column("id", Text, primary_key=True),
    required("path", Text, index=True),
    required("title", Text),
    required("detail", Text),
    required("owner", Text),
    required("created_at", Instant),
)

votes = Table(
    "votes",
    metadata,
    Column("feedback_id", Text, ForeignKey("feedback.id", ondelete="CASCADE"), primary_key=True),
    Column("owner", Text, primary_key=True),
    required("up", Boolean),
)

replies = Table(
    "replies",
    metadata,
    Column("handle", Text, primary_key=True),
    required("key_id", Text),
    required("size", Integer),
    required("expires_at", Instant, index=True),
    required("content", LargeBinary),
    # What it is as a file.
    Column("name", Text),
    Column("content_type", Text),
    Column("link_key", Text),
    # It holds all that is needed to add up each caller's share.
    Index(None, "key_id", "expires_at", "size"),
)

# A content of any size. One that has expired is removed a few chunks at a time.
blobs = Table(
    "blobs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("expires_at", Instant, index=True),
)

chunks = Table(
    "chunks",
    metadata,
    Column("blob_id", Text, ForeignKey("blobs.id"), primary_key=True),
    Column("number", Integer, primary_key=True),
    required("content", LargeBinary),
)

files = Table(
    "files",
    metadata,
    Column("path", Text, ForeignKey("blobs.id", ondelete="CASCADE"), primary_key=True),
    required("key_id", Text, index=True),
    required("name", Text),
    required("content_type", Text),
    # Until it is whole, this is the room that it has claimed.
    required("size", BigInteger),
    required("link_key", Text),
    required("is_whole", Boolean),
    required("created_at", Instant),
)

# What each of the service's own stores holds, so that a quota is checked without adding up its entries.
stores = Table(
    "stores",
    metadata,
    Column("name", Text, primary_key=True),
    required("entries", Integer),
    required("bytes", BigInteger),
)

# They refer to no mount, since they outlast theirs.
entries = Table(
    "entries",
    metadata,
    Column("store", Text, primary_key=True),
    # In the order of its bytes, so that a folder is a range.
    Column("path", Text().with_variant(Text(collation="C"), "postgresql"), primary_key=True),
    required("content_type", Text),
    required("size", BigInteger),
    required("version", Text),
    required("updated_at", Instant),
    required("metadata", JSON),
    required("words", Text),
    Column("blob_id", Text, ForeignKey("blobs.id"), index=True),
    Column("content", LargeBinary),
)

# Which replica may do something that only one may do at a time.
leases = Table(
    "leases",
    metadata,
    Column("name", Text, primary_key=True),
    required("holder", Text),
    required("expires_at", Instant),
)

cookie_jars = Table(
    "cookie_jars",
    metadata,
    Column("spec_id", Text, ForeignKey("specs.id", ondelete="CASCADE"), primary_key=True),
    Column("caller", Text, primary_key=True),
    required("version", Integer),
    required("ciphertext", Text),
    required("updated_at", Instant),
)

# What a model made of an endpoint's text. Endpoints with the same text share a row.
vectors = Table(
    "vectors",
    metadata,
    Column("model", Text, primary_key=True),
    Column("text_hash", BigInteger, primary_key=True),
    required("vector", LargeBinary),
    required("stored_at", Instant),
)

audit = Table(
    "audit",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    required("at", Instant, index=True),
    required("request_id", Text),
    required("key_id", Text),
    required("owner", Text),
    required("entrance", Text),
    required("tool", Text),
    required("outcome", Text),
    Column("upstream_status", Integer),
    required("duration_ms", Float),
    Column("subject", Text),
    Column("arguments", Text),
    Column("call_id", Text),
    Column("parent_id", Text),
    Column("reason", Text),
    Column("person", Text),
    Column("client", Text),
    Column("approved_by", Text),
)
