"""What a configuration file holds, what is sent with it, and what comes of applying it."""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, field

from app.core.access import Expiry, RateLimit, Scopes, in_utc
from app.core.mount_records import MountPath, Summary
from app.core.people import Match
from app.core.secret_values import SecretName
from app.core.spec_settings import Overlays, SpecSettings, Virtualize
from app.core.tool_sets import Choice, SetName
from app.core.upstream_settings import Binding
from app.core.wire import DOMAIN_NAME, ONE_LINE, TOOL_NAME, Input, Output, Text
from app.storage.managed import Kind
from ingest.diff.differences import Difference

Name = Annotated[str, Meta(pattern=TOOL_NAME, max_length=100)]
Line = Annotated[str, Meta(pattern=ONE_LINE, min_length=1, max_length=2000)]
Domain = Annotated[str, Meta(pattern=DOMAIN_NAME)]


class Value(Input):
    """Where a secret value is read from, on the machine that applies the file."""

    env: Annotated[Line, Meta(description="An environment variable.")] | None = None
    file: Annotated[Line, Meta(description="A file, from the folder of this one.")] | None = None

    def __post_init__(self) -> None:
        if (self.env is None) == (self.file is None):
            raise ValueError("Give either `env` or `file`")


class SecretEntry(Value):
    """With no field, its value is set in some other way and left as it is."""

    parts: Annotated[dict[Line, Value], Meta(max_length=20, description="Such as `username` and `password`.")] = {}

    def __post_init__(self) -> None:
        if sum(map(bool, (self.env, self.file, self.parts))) > 1:
            raise ValueError("Give just one of `env`, `file` and `parts`")


class CollectionEntry(Input):
    source: Annotated[Line, Meta(description="A file or a URL. Without one, the stored document stays.")] | None = None
    entry: Annotated[Line, Meta(description="The root file of a ZIP.")] | None = None
    remote_refs: Annotated[bool, Meta(description="Follow references to other sites.")] = False
    credential: Annotated[Binding, Meta(description="What to download the URL with.")] | None = None
    overlays: Annotated[Overlays, Meta(description="Overlay files, or overlays written out.")] = []
    settings: SpecSettings = field(default_factory=SpecSettings)

    def __post_init__(self) -> None:
        if self.overlays and self.settings.overlays:
            raise ValueError("Give `overlays` either here or in `settings`")
        if self.credential and not self.is_downloaded:
            raise ValueError("`credential` is for downloading a URL. For calls, bind a secret in `settings.auth`")
        if (self.entry or self.remote_refs) and not self.source:
            raise ValueError("`entry` and `remoteRefs` need a `source`")

    @property
    def is_downloaded(self) -> bool:
        return (self.source or "").lower().startswith(("http://", "https://"))


class SpecEntry(Input):
    settings: SpecSettings = field(default_factory=SpecSettings)
    collections: dict[Line, CollectionEntry] = {}


class MountEntry(Input):
    kind: Annotated[Text, Meta(description="As for `system/registry/write`.")]
    description: Summary
    config: dict[str, Any] | None = None
    virtualize: Virtualize | None = None


class RoleEntry(Input):
    match: Annotated[Match, Meta(max_length=20, description="Claims, such as `groups: dev`. All must hold.")]
    scopes: Scopes
    description: Annotated[Text, Meta(max_length=1000)] | None = None


class KeyEntry(Input):
    scopes: Scopes
    owner: Annotated[Line, Meta(description="By default, the key's id.")] | None = None
    description: Text | None = None
    expires_at: Expiry | None = None
    register_paths: list[Text] | None = None
    rate_limit: RateLimit | None = None
    disabled: bool = False
    secret: Annotated[Value, Meta(description="Without it, one is generated and shown once.")] | None = None

    def __post_init__(self) -> None:
        self.expires_at = self.expires_at and in_utc(self.expires_at)


class Config(Input):
    """A Specbridge configuration, for `specbridge apply`."""

    name: Annotated[Name, Meta(description="Tells several files apart. Each prunes only its own.")] = "default"
    secrets: dict[SecretName, SecretEntry] = {}
    specs: dict[Domain, SpecEntry] = {}
    mounts: dict[MountPath, MountEntry] = {}
    roles: dict[Name, RoleEntry] = {}
    keys: Annotated[dict[Name, KeyEntry], Meta(description="By id.")] = {}
    toolsets: dict[SetName, Choice] = {}


class SentDocument(Input):
    content: bytes
    entry: Line | None = None


class Submission(Input):
    """The service reads no file and no variable of its own, so all that a configuration names comes with it."""

    config: Annotated[str, Meta(description="The file's text.")]
    file_name: Annotated[Line, Meta(description="What messages call it.")] = "config"
    documents: Annotated[dict[str, SentDocument], Meta(description="By `source`, for those that are no URL.")] = {}
    files: Annotated[dict[str, str], Meta(description="The texts of overlays and of secrets' files.")] = {}
    env: Annotated[dict[str, str], Meta(description="The variables that it names.")] = {}


class Remark(Output):
    """A mistake or a warning, at its place."""

    file: str
    line: int
    message: str
    reason: str = ""
    details: dict[str, Any] = {}


class FieldChange(Output, rename={"before": "from", "after": "to"}):
    """Without either value if it could hold a credential, or is long."""

    field: str
    action: Literal["add", "change", "remove"]
    before: Any = UNSET
    after: Any = UNSET


class Change(Output):
    kind: Kind
    name: str
    action: Literal["create", "update", "delete"]
    fields: list[FieldChange] = []
    differences: list[Difference] = []
    breaking: bool = False
    secret: str | None = None
    """That of a new key, if it was generated."""


class LeftOver(Output):
    kind: Kind
    name: str


class Outcome(Output):
    applied: bool
    changes: list[Change]
    warnings: list[Remark]
    left_over: list[LeftOver]
    """What an `apply` made, the file no longer declares, and `prune` would delete."""
