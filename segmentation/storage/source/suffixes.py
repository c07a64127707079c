"""What a file is taken for, by the end of its name."""

import re

VIDEO_SUFFIXES = frozenset(
    "360 3g2 3gp 3gpp 264 265 asf avi cine dav dif divx dv f4v flv gif h263 h264 h265 hevc insv ivf m1v m2t m2ts "
    "m2v m4v mjpeg mjpg mk3d mkv mod mov mp4 mpe mpeg mpg mts mxf nut obu ogm ogv qt rm rmvb tod trp ts vob vro webm "
    "wmv wtv y4m".split()
)
# These are also what a folder of feature files has for a preview, or for source code.
DOUBTFUL_VIDEO_SUFFIXES = frozenset({"gif", "mod"})
ARRAY_SUFFIXES = frozenset({"npy", "npz", "h5", "hdf5", "hdf", "mat", "parquet"})
TABLE_SUFFIXES = frozenset({"csv", "tsv", "xlsx"})
PICKLE_SUFFIXES = frozenset({"pkl", "pickle", "pt", "pth", "joblib"})
FEATURE_SUFFIXES = ARRAY_SUFFIXES | TABLE_SUFFIXES | PICKLE_SUFFIXES | {"txt"}
# What lies beside recordings and labels, and is neither.
SIDECAR_SUFFIXES = frozenset(
    "001 aac bak bmp db eaf flac htm html ini jpeg jpg json jsonl log lrv m4a md moi mp3 pdf pfsx pgi png py "
    "safetensors sh srt thm toml vtt wav xml xmp yaml yml".split()
)
_NOT_LABELS = (VIDEO_SUFFIXES | ARRAY_SUFFIXES | SIDECAR_SUFFIXES) - {"eaf", "json", "srt", "vtt", "xml"}
_NOTES = re.compile(r"readme|licen[cs]e|notes?|mapping.*|classes|manifest", re.IGNORECASE)
_HIDDEN = re.compile(r"(^|/)(\.|~\$|(__MACOSX|@eaDir|\$RECYCLE\.BIN|#recycle)/)")


def suffix_of(key: str) -> str:
    _, dot, suffix = key.rpartition("/")[2].rpartition(".")
    return suffix.lower() if dot else ""


def stem_of(key: str) -> str:
    name = key.rpartition("/")[2]
    return name.rpartition(".")[0] or name


def is_hidden(key: str) -> bool:
    return bool(_HIDDEN.search(key))


def is_note(key: str) -> bool:
    return bool(_NOTES.fullmatch(stem_of(key)))


def may_hold_labels(key: str) -> bool:
    return not (is_hidden(key) or is_note(key) or suffix_of(key) in _NOT_LABELS)


def printable(name: str) -> str:
    """A local name need not be UTF-8, which Parquet requires. Its other bytes are spelled as `\\xe9`."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def on_disk(name: str) -> str:
    """The name that `printable` made this one of."""
    return re.sub(r"\\x([89a-f][0-9a-f])", lambda match: chr(0xDC00 + int(match[1], 16)), name)
