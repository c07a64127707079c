"""How a job ended."""

from contextlib import suppress
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from segmentation.errors import StorageError
from segmentation.storage import formats, layout
from segmentation.storage.formats import Header
from segmentation.storage.runs import Out


@dataclass
class Summary:
    """What a job returns, and leaves in `summary.json`."""

    status: Literal["published", "unchanged", "failed"]
    out: str
    run: str | None = None
    videos: int = 0
    skipped: int = 0
    read: int = 0
    steps: dict[str, list[str]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    error: str | None = None
    seconds: float = 0.0

    @classmethod
    def of(cls, status: Any, out: Out, record: Header, read: int = 0) -> "Summary":
        activities = record.get("activities", {})
        steps = {
            name: sorted({record["names"].get(name, {}).get(label, label) for label in activity["used"]})
            for name, activity in activities.items()
        }
        warnings = [note for activity in activities.values() for note in activity["warnings"]]
        return cls(status, out.store.root, record["run"], record["videos"], record["skipped"], read, steps, warnings)

    def leave(self, out: Out) -> None:
        if out.marker:
            with suppress(StorageError):
                stamp = {"time": datetime.now(UTC).isoformat(timespec="seconds")}
                out.store.write(layout.SUMMARY, formats.dump_json(stamp | asdict(self)))
