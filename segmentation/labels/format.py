"""What a label format is given, and what it gives."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from pydantic import TypeAdapter, ValidationError

from segmentation.errors import ActionsegError
from segmentation.labels.annotation import Annotation, VideoName, Warn
from segmentation.segments import UNKNOWN, Segments
from segmentation.settings import LabelSettings
from segmentation.storage.source.suffixes import suffix_of
from segmentation.tables.sheets import Sheet, is_text, sheets_of, text_sheets
from segmentation.tables.text import Text, to_text

T = TypeVar("T")
# The tier that `export` writes.
OWN_TIER = "steps"
# A key and its value, by which an export says that what it leaves out is not background.
GAPS, UNCHECKED = "gaps", "unchecked"


class NotLabels(ActionsegError):
    """The file is of a kind that is not read. In a folder that has labels too, it is passed over."""


@dataclass
class LabelFile:
    """`key` is its path below LABELS. A reader asks for options through it, so that `used` can tell which counted."""

    data: bytes
    key: str
    where: str
    settings: LabelSettings
    warn: Warn
    used: set[str] = field(default_factory=set)

    @property
    def suffix(self) -> str:
        return suffix_of(self.key)

    @property
    def own_name(self) -> VideoName:
        return VideoName(self.key, "file")

    @cached_property
    def _decoded(self) -> Text:
        return to_text(self.data, self.where) if is_text(self.data) else Text("", None)

    @property
    def text(self) -> str:
        return self._decoded.text

    @property
    def encoding(self) -> str:
        """For the end of a format's name."""
        return f" in {self._decoded.encoding}" if self._decoded.encoding else ""

    @cached_property
    def sheets(self) -> list[Sheet]:
        return text_sheets(self._decoded, self.where) if is_text(self.data) else sheets_of(self.data, self.where)

    @cached_property
    def json(self) -> Any:
        """None for a file of another kind."""
        if self.suffix != "json":
            return None
        try:
            return json.loads(self.text, strict=False)
        except json.JSONDecodeError as error:
            raise ActionsegError(
                f"{self.where}, row {error.lineno}: not valid JSON ({error.msg}); export it again"
            ) from None
        except (RecursionError, ValueError):
            raise ActionsegError(f"{self.where} is not JSON that can be read; export it again") from None

    def parsed(self, kind: type[T], value: Any, tool: str) -> T:
        try:
            return TypeAdapter(kind).validate_python(value)
        except ValidationError as error:
            fault = error.errors()[0]
            place = "/".join(str(part + 1 if isinstance(part, int) else part) for part in fault["loc"])
            raise ActionsegError(
                f"{self.where}, at {place}: {fault['msg'].lower()}; export it from {tool} again"
            ) from None

    def option(self, name: str) -> Any:
        self.used.add(name)
        return getattr(self.settings, name)

    def choose_tier(self, found: Sequence[str], kind: str) -> str:
        """The one that was asked for; or the only one; or the one that `export` writes."""
        by_case, asked = {name.casefold(): name for name in found}, self.option("tier")
        if not asked and len(found) == 1:
            return found[0]
        if (chosen := by_case.get((asked or OWN_TIER).casefold())) is not None:
            return chosen
        cause = f"has no labels for the {kind} {asked}" if asked else f"has labels for several {kind}s"
        raise ActionsegError(f"{self.where} {cause}; give one of these as --tier: {', '.join(found)}")


class Reading(NamedTuple):
    """`taken_for` tells the user the format, its columns and its time base."""

    annotations: list[Annotation]
    taken_for: str


class Exported(NamedTuple):
    """One video of a result. A player shows its first frame at `origin_s`."""

    video: str
    activity: str
    uri: str
    segments: Segments
    origin_s: float = 0.0

    @property
    def partial(self) -> bool:
        return UNKNOWN in self.segments.labels

    def on_player_clock(self) -> list[tuple[str, float, float]]:
        return [(label, start + self.origin_s, end + self.origin_s) for label, start, end in self.segments.timed()]


class Writer(NamedTuple):
    """`write` is given one video for each file if it is `per_video`, and otherwise all. `beside` are further files.

    A `dense` one cannot leave a frame out.
    """

    name: str
    suffix: str
    write: Callable[[Sequence[Exported]], bytes]
    per_video: bool = False
    needs_seconds: bool = True
    dense: bool = False
    beside: tuple[tuple[str, Callable[[Sequence[Exported]], bytes]], ...] = ()


class Format(NamedTuple):
    recognises: Callable[[LabelFile], object]
    read: Callable[[LabelFile], Reading]
    writer: Writer | None = None
