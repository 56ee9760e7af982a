"""A small notes server on the official Python SDK. Notes live in memory.

Try `mcpeak check -- python examples/notes_server.py`.
"""

from itertools import count
from typing import Annotated

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import BaseModel, Field

READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
ADDS = ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=False)
DELETES = ToolAnnotations(read_only_hint=False, destructive_hint=True, open_world_hint=False)

NoteId = Annotated[int, Field(ge=1, description="The id of a note, from search_notes or add_note.")]


class Note(BaseModel):
    id: int
    title: str
    text: str


class Matches(BaseModel):
    notes: list[Note]


server = MCPServer("notes", version="1.0.0")
notes = {1: Note(id=1, title="Groceries", text="Tea, lemons and honey.")}
new_ids = count(2)


@server.tool(annotations=READS)
def search_notes(
    query: Annotated[str, Field(max_length=200, description="Text to look for, in any case.")],
    limit: Annotated[int, Field(ge=1, le=50, description="The most notes to return.")] = 10,
) -> Matches:
    """Find the notes whose title or text contains a query. An empty query matches every note."""
    wanted = query.casefold()
    found = [note for note in notes.values() if wanted in f"{note.title}\n{note.text}".casefold()]
    return Matches(notes=found[:limit])


@server.tool(annotations=READS)
def get_note(note_id: NoteId) -> Note:
    """Return the title and text of one note whose id is already known."""
    if note_id not in notes:
        raise ToolError(f"There is no note {note_id}. Use search_notes to find an id.")
    return notes[note_id]


@server.tool(annotations=ADDS)
def add_note(
    title: Annotated[str, Field(min_length=1, max_length=100, description="A short heading.")],
    text: Annotated[str, Field(max_length=2000, description="The body, as plain text.")],
) -> Note:
    """Store a new note and return it with its id."""
    note = Note(id=next(new_ids), title=title, text=text)
    notes[note.id] = note
    return note


@server.tool(annotations=DELETES)
def delete_note(note_id: NoteId) -> Note:
    """Remove a note for good and return what it held."""
    return notes.pop(get_note(note_id).id)


if __name__ == "__main__":
    server.run()
