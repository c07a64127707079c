"""How a job ended."""

from dataclasses import dataclass, field
from typing import Literal

from segmentation.redaction import without_secrets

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
    trust: dict[str, float] = field(default_factory=dict)
    expected_accuracy: float | None = None
    expected_accuracy_by_step: dict[str, dict[str, float | None]] = field(default_factory=dict)

    @classmethod
    def of_failure(cls, out: str, error: BaseException) -> "Summary":
        return cls("failed", without_secrets(out), error=without_secrets(str(error) or type(error).__name__))
