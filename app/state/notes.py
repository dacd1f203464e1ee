"""The admin's notes, as help and `inspect` read them."""

from app.state.change_feed import ChangeFeed
from app.state.mirror import Mirror
from app.storage import notes
from app.storage.database import Database
from app.storage.notes import Note


class Notes(Mirror[Note]):
    def __init__(self, database: Database, feed: ChangeFeed) -> None:
        super().__init__(database, feed, "notes", notes.every)

    def added_to(self, instructions: str | None, path: str) -> str | None:
        """Gives a place's own instructions, and then the note on its path."""
        note = self.rows.get(path)
        return "\n\n".join(filter(None, [instructions, note.text])) if note else instructions
