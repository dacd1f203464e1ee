"""Search by meaning: gets the model, gives each indexed text a vector in the background, and encodes requests."""

import asyncio
import logging
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING, Literal

from cachetools import LRUCache

from app.catalog.indexer import Indexer
from app.core.rules import Rules
from app.core.wire import Output, now
from app.search.encoders import Encoder, encoder_for
from app.search.filters import Narrow, visible, with_text
from app.search.index import SearchIndex
from app.search.local_model import ModelError
from app.search.passages import passages, text_hash
from app.search.snapshot import Snapshot
from app.settings import Settings
from app.state.leases import Leases
from app.storage import vectors as stored
from app.storage.database import Database

if TYPE_CHECKING:
    from app.search.vectors import Table, Vectors

BATCH = 32
ROWS_PER_QUERY = 500
CACHED_REQUESTS = 2000
FIRST_RETRY_SECONDS = 5
LAST_RETRY_SECONDS = 600
PROGRESS_SECONDS = 10
UNUSED_DAYS = 30
DAY_SECONDS = 86_400
UNRELATED = {
    text_hash(text): text
    for text in (
        "The soup needs more salt.",
        "Glaciers retreat in warm years.",
        "She tuned the violin before the concert.",
        "list the open orders",
    )
}
"""What a model makes of these shows how alike it finds texts that have nothing in common."""
ADVICE = (
    "Set SPECBRIDGE_EMBEDDINGS to a model's name on the Hugging Face hub, a folder that holds one, "
    "an OpenAI-compatible URL, or `off`."
)

log = logging.getLogger(__name__)


class SearchStatus(Output):
    meaning: Literal["indexing", "ready", "off"]
    encoded: int | None = None
    total: int | None = None
    """The distinct texts of the endpoints that the key can see."""
    reason: Literal["turned_off", "model_unavailable"] | None = None
    message: str | None = None


class Meaning:
    def __init__(self, settings: Settings, database: Database, indexer: Indexer) -> None:
        self._settings = settings
        self._database = database
        self._indexer = indexer
        self._leases = Leases(database)
        self._encoder = encoder_for(settings)
        self._model: str | None = None
        self._vectors: Vectors | None = None
        self._complete: Snapshot | None = None
        """The last snapshot whose texts all had vectors."""
        self._requests: LRUCache[str, bytes] = LRUCache(CACHED_REQUESTS)
        self._problem: str | None = None
        self._retry_at = self._tidy_at = 0.0
        self._retry_seconds = FIRST_RETRY_SECONDS

    async def keep_up(self) -> None:
        """Does what there is to do in the background. After a failure it waits, longer each time."""
        if self._encoder is None or monotonic() < self._retry_at:
            return
        try:
            self._model = self._model or await self._encoder.open()
            if (index := self._indexer.current()) and index.snapshot().size and index.snapshot() is not self._complete:
                await self._catch_up(self._encoder, self._model, index)
        except ModelError as error:
            self._fail(error)
        else:
            if monotonic() >= self._retry_at:
                self._problem = None

    async def of_requests(self, texts: Sequence[str]) -> "tuple[Vectors, dict[str, bytes]] | None":
        """Returns the endpoints' vectors and those of the texts, or None if words must answer alone."""
        if not texts or self._encoder is None or self._vectors is None or self._problem:
            return None
        known = {text: self._requests[text] for text in texts if text in self._requests}
        if new := [text for text in dict.fromkeys(texts) if text not in known]:
            try:
                made = await self._encoder.encode([[text] for text in new], for_request=True)
                self._accept(made)
            except ModelError as error:
                self._fail(error)
                return None
            known |= zip(new, made, strict=True)
            self._requests.update(known)
        return self._vectors, known

    def status(self, rules: Rules) -> SearchStatus:
        """Counts only what passes the rules. That can take a while, so it is for a thread."""
        if self._encoder is None:
            return SearchStatus("off", reason="turned_off", message="SPECBRIDGE_EMBEDDINGS is `off`.")
        if self._problem:
            return SearchStatus("off", reason="model_unavailable", message=self._problem)
        if self._model is None:
            return SearchStatus("indexing", message="The model is being fetched.")
        index = self._indexer.current()
        if self._indexer.is_empty or (index and not index.snapshot().size):
            return SearchStatus("ready", 0, 0)
        if index is None or self._vectors is None:
            return SearchStatus("indexing")
        table = self._vectors.table()
        filled = table.filled[table.rows_in(visible(table.snapshot, rules), (rules, Narrow()))]
        return SearchStatus("ready" if filled.all() else "indexing", int(filled.sum()), len(filled))

    async def close(self) -> None:
        if self._encoder:
            await self._encoder.close()

    async def _catch_up(self, encoder: Encoder, model: str, index: SearchIndex) -> None:
        if self._vectors is None:
            unrelated = await self._database.read(stored.load, model, list(UNRELATED))
            if len(unrelated) < len(UNRELATED):
                async with self._leases.hold(f"encoding samples {model}"):
                    unrelated = await self._obtain(encoder, model, list(UNRELATED), _unrelated_passages)
            self._vectors = await asyncio.to_thread(_open_vectors, index, unrelated)
        vectors = self._vectors
        table = await asyncio.to_thread(vectors.table)
        for hashes in _in_batches(table.missing(), ROWS_PER_QUERY):
            if found := await self._database.read(stored.load, model, hashes):
                await asyncio.to_thread(vectors.fill, found)
        if missing := table.missing():
            async with self._leases.hold_if_free(f"encoding {model}") as is_ours:
                if is_ours:
                    await self._encode(encoder, model, vectors, table)
                else:  # Another process is encoding. Looking for its vectors is to take little of our time.
                    await asyncio.sleep(len(missing) / (10 * ROWS_PER_QUERY))
        if table.filled.all():
            self._complete = table.snapshot
            await self._remove_unused(model, table)

    async def _encode(self, encoder: Encoder, model: str, vectors: "Vectors", table: "Table") -> None:
        reported_at = monotonic()
        for hashes in _in_batches(table.missing(), BATCH):
            # After a change to the catalog, the index of words comes first.
            if (index := self._indexer.current()) is None or index.snapshot() is not table.snapshot:
                return
            found = await self._obtain(encoder, model, hashes, partial(_passages_in, table.snapshot))
            await asyncio.to_thread(vectors.fill, found)
            if monotonic() > reported_at + PROGRESS_SECONDS or table.filled.all():
                reported_at = monotonic()
                log.info("Search by meaning has %d of %d texts encoded.", table.filled.sum(), len(table.filled))

    async def _obtain(
        self, encoder: Encoder, model: str, hashes: list[int], texts_of: Callable[[list[int]], list[list[str]]]
    ) -> dict[int, bytes]:
        """Reads the vectors that are stored, and makes and stores the others."""
        found = await self._database.read(stored.load, model, hashes)
        if new := [each for each in hashes if each not in found]:
            made = await encoder.encode(await asyncio.to_thread(texts_of, new))
            self._accept(made)
            found |= zip(new, made, strict=True)
            await self._database.write(stored.store, model, {each: found[each] for each in new})
        return found

    async def _remove_unused(self, model: str, table: "Table") -> None:
        if monotonic() < self._tidy_at:
            return
        self._tidy_at = monotonic() + DAY_SECONDS
        limit = now() - timedelta(days=UNUSED_DAYS)
        old = await self._database.read(stored.stored_before, model, limit)
        unused = [each for each in await asyncio.to_thread(table.lacking, old) if each not in UNRELATED]
        for hashes in _in_batches(unused, ROWS_PER_QUERY):
            await self._database.write(stored.remove, model, hashes)
        await self._database.write(stored.remove_of_other_models, model, limit)

    def _accept(self, made: list[bytes]) -> None:
        if self._vectors and len(made[0]) != self._vectors.dimensions:
            raise ModelError(
                f"its vectors now have {len(made[0])} dimensions, and the stored ones have {self._vectors.dimensions} "
                "(give a new model a new name in SPECBRIDGE_EMBEDDINGS_MODEL)"
            )
        self._problem, self._retry_seconds = None, FIRST_RETRY_SECONDS

    def _fail(self, error: ModelError) -> None:
        problem = f"The model {self._settings.embeddings_name} cannot be used: {error}. {ADVICE}"
        if problem != self._problem:
            log.warning("Search by meaning is off, and words answer alone. %s It will be tried again.", problem)
        if monotonic() >= self._retry_at:
            self._retry_at = monotonic() + self._retry_seconds
            self._retry_seconds = min(2 * self._retry_seconds, LAST_RETRY_SECONDS)
        self._problem = problem


def _open_vectors(index: SearchIndex, unrelated: Mapping[int, bytes]) -> "Vectors":
    from app.search.vectors import Vectors  # Numpy is loaded only once there is something to search.

    return Vectors(index, [unrelated[each] for each in UNRELATED])


def _unrelated_passages(hashes: list[int]) -> list[list[str]]:
    return [[UNRELATED[each]] for each in hashes]


def _passages_in(snapshot: Snapshot, hashes: list[int]) -> list[list[str]]:
    return [passages(snapshot.card(snapshot.in_order(with_text(each), 1)[0]).gist) for each in hashes]


def _in_batches(hashes: list[int], size: int) -> list[list[int]]:
    return [hashes[start : start + size] for start in range(0, len(hashes), size)]
