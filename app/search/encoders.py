"""What turns texts into vectors: a model in child processes, or a server that answers as OpenAI's API does."""

import asyncio
from hashlib import sha256
from pathlib import Path
from typing import Protocol

import msgspec
from msgspec import Struct
from multidict import CIMultiDict
from yarl import URL

from app.core.children import ChildPool
from app.core.errors import BridgeError
from app.search import local_model
from app.search.local_model import Files, ModelError
from app.settings import Settings
from app.upstream.net.outgoing import Budget, Outgoing
from app.upstream.net.sockets import SocketTransport

DOWNLOAD_SECONDS = 3600
BATCH_SECONDS = 120
REQUEST_SECONDS = 5
"""How long a search waits for a server."""
LOADING_SECONDS = 20
"""How long a search waits for a child, which may first have to load the model."""
BATCH_IDLE_SECONDS = 3
REQUEST_IDLE_SECONDS = 120


class Encoder(Protocol):
    """Its methods raise `ModelError`."""

    async def open(self) -> str:
        """Gets the model ready. Returns the id that its vectors are stored under."""

    async def encode(self, groups: list[list[str]], *, for_request: bool = False) -> list[bytes]:
        """Returns one vector for each group of texts. A request does not wait behind a batch."""

    async def close(self) -> None: ...


def encoder_for(settings: Settings) -> Encoder | None:
    if settings.embeddings_are_off:
        return None
    return ServerEncoder(settings) if "://" in settings.embeddings else LocalEncoder(settings.embeddings)


class LocalEncoder:
    def __init__(self, source: str) -> None:
        self._source = source
        self._files: Files | None = None
        self._batches = ChildPool(1, idle_seconds=BATCH_IDLE_SECONDS)
        self._requests = ChildPool(1, idle_seconds=REQUEST_IDLE_SECONDS, niceness=0)

    async def open(self) -> str:
        folder = Path(self._source).expanduser()
        try:
            if folder.is_absolute() or self._source.startswith(".") or folder.is_dir():
                self._files = await self._batches.run(BATCH_SECONDS, local_model.in_folder, folder.absolute())
            else:
                self._files = await self._batches.run(DOWNLOAD_SECONDS, local_model.from_hub, self._source)
        except OSError as error:
            raise ModelError(f"it could not be read ({str(error) or 'it took too long'})") from None
        return self._files.digest

    async def encode(self, groups: list[list[str]], *, for_request: bool = False) -> list[bytes]:
        job = local_model.encode, self._files
        try:
            if not for_request:
                return await self._batches.run(BATCH_SECONDS, *job, groups)
            # One at a time, so that a request of many texts lets others' requests in between.
            return [(await self._requests.run(LOADING_SECONDS, *job, [texts]))[0] for texts in groups]
        except OSError as error:
            raise ModelError(f"its process failed ({str(error).rstrip('.') or 'it took too long'})") from None

    async def close(self) -> None:
        self._batches.close()
        self._requests.close()


class _Embedding(Struct):
    embedding: list[float]
    index: int = 0


class _Embeddings(Struct):
    data: list[_Embedding]


class ServerEncoder:
    def __init__(self, settings: Settings) -> None:
        url = URL(settings.embeddings)
        self._url = url.with_path(url.path.rstrip("/").removesuffix("/embeddings") + "/embeddings", keep_query=True)
        self._settings = settings
        self._transport = SocketTransport(settings, lambda _: None)

    async def open(self) -> str:
        return sha256(f"{self._url} {self._settings.embeddings_model}".encode()).hexdigest()[:32]

    async def encode(self, groups: list[list[str]], *, for_request: bool = False) -> list[bytes]:
        settings = self._settings
        headers = CIMultiDict({"Content-Type": "application/json"})
        if settings.embeddings_key:
            headers["Authorization"] = f"Bearer {settings.embeddings_key}"
        model = {"model": settings.embeddings_model} if settings.embeddings_model else {}
        body = msgspec.json.encode(model | {"input": [text for texts in groups for text in texts]})
        budget = Budget.starting_now(settings, REQUEST_SECONDS if for_request else BATCH_SECONDS, "embeddings")
        try:
            answer = await self._transport.exchange(Outgoing("POST", self._url, headers, body, trusted=True), budget)
        except BridgeError as error:
            raise ModelError(f"its server gave no answer ({error.body.reason or error.body.code})") from None
        if answer.status != 200:
            # Not its body, which may quote a caller's request or the key.
            advice = "check the URL, SPECBRIDGE_EMBEDDINGS_MODEL and SPECBRIDGE_EMBEDDINGS_KEY"
            raise ModelError(f"its server answered {answer.status} ({advice})")
        return await asyncio.to_thread(_read_answer, answer.content, groups)

    async def close(self) -> None:
        await self._transport.close()


def _read_answer(content: bytes, groups: list[list[str]]) -> list[bytes]:
    from app.search.vectors import packed

    try:
        items = sorted(msgspec.json.decode(content, type=_Embeddings).data, key=lambda item: item.index)
        if len(items) != sum(map(len, groups)) or len({len(item.embedding) for item in items}) > 1:
            raise ValueError("there must be one for each input, all of one length")
        embeddings = (item.embedding for item in items)
        return [packed([next(embeddings) for _ in texts]) for texts in groups]
    except (msgspec.DecodeError, ValueError) as error:
        raise ModelError(f"its server's answer is not a list of embeddings ({error})") from None
