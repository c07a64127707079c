"""Which code made a result."""

import hashlib
from functools import cache
from pathlib import Path

import segmentation


@cache
def code_version() -> str:
    files = sorted(Path(segmentation.__file__).parent.rglob("*.py"))
    return f"{segmentation.__version__}+{hashlib.sha256(b''.join(map(Path.read_bytes, files))).hexdigest()[:12]}"
