"""How a job ended."""

from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Literal

from segmentation.archive.publishing import now
from segmentation.errors import StorageError
from segmentation.redaction import without_secrets
from segmentation.storage.out import formats, layout
from segmentation.storage.out.records import RunRecord
from segmentation.storage.out.runs import Out

Status = Literal["published", "unchanged", "failed", "running"]


@dataclass
class Summary:
    """What a job returns, and leaves in `summary.json`. That says `running` until then, and for good after a kill."""

    status: Status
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
    def of(cls, status: Status, out: Out, record: RunRecord, read: int = 0) -> "Summary":
        steps = {
            name: sorted({record.names.get(name, {}).get(label, label) for label in notes.used})
            for name, notes in record.activities.items()
        }
        warnings = [warning for notes in record.activities.values() for warning in notes.warnings]
        return cls(status, out.store.root, record.run, record.videos, record.skipped, read, steps, warnings)

    @classmethod
    def of_failure(cls, out: str, error: BaseException, seconds: float = 0.0) -> "Summary":
        cause = without_secrets(str(error) or type(error).__name__)
        return cls("failed", without_secrets(out), error=cause, seconds=seconds)

    def leave(self, out: Out) -> None:
        if out.marker and out.command != "train":  # a model's folder is shared, and has its card instead
            with suppress(StorageError):
                out.store.write(layout.SUMMARY, formats.dump_json({"time": now()} | asdict(self)))
