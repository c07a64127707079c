"""Bytes as text."""

from typing import NamedTuple

from segmentation.errors import ActionsegError


class Text(NamedTuple):
    """`encoding` is None for Unicode and ASCII, which need no guess."""

    text: str
    encoding: str | None


def to_text(data: bytes, where: str) -> Text:
    import chardet  # a tenth of a second, which a run with no text to read is spared

    era = chardet.EncodingEra.MODERN_WEB
    found = chardet.detect(data, encoding_era=era, max_bytes=len(data) + 1, prefer_superset=True)
    try:
        text = data.decode(encoding := found["encoding"] or "utf-8")
    except UnicodeError:
        raise ActionsegError(f"{where} is not text in any usual encoding; save it as UTF-8") from None
    return Text(text, None if text.isascii() or encoding.lower().startswith("utf") else encoding)
