"""The names of the files that the product writes in OUT. It deletes no others."""

import re

MARKER = "actionseg.json"
SEGMENTS = "segments.parquet"
VIDEOS = "videos.parquet"
FAILURES = "failures.parquet"
REPORT = "report.html"
SUMMARY = "summary.json"
RECORD = "run.json"
MODEL = "model.safetensors"
MODEL_CARD = "model.json"

UNNAMED = "unnamed.parquet"
TRUTH = "truth.parquet"
DRAFT = "draft.parquet"
STATES = "states.parquet"
JOINED = "joined.parquet"
PICTURES = "pictures.parquet"
# A folder each, since that is what Athena takes for a table.
_TABLE_NAMES = ("segments", "steps", "transitions", "orders", "deviations", "questions")
TABLES = {name: f"tables/{name}/data.parquet" for name in _TABLE_NAMES}
PROCEDURES = "tables/procedures.csv"

KEPT_FILES = ("kept/options.json", "kept/names.json", "kept/labels.json", "kept/edits.json")
TOP_FILES = (MARKER, SEGMENTS, VIDEOS, FAILURES, REPORT, SUMMARY, *TABLES.values(), PROCEDURES, *KEPT_FILES)
RUN_FILES = (SEGMENTS, VIDEOS, FAILURES, RECORD, MODEL, UNNAMED, TRUTH, DRAFT, STATES, JOINED, PICTURES)

CACHE_FILE = re.compile(r"cache/([0-9a-f]{32})\.safetensors")
RUN_FILE = re.compile(rf"runs/(\d{{8}}-\d{{6}}-\d{{6}}-[0-9a-f]{{4}})/({'|'.join(map(re.escape, RUN_FILES))})")
_REVISION = re.compile(r"kept/\w+/(\d+)\.json")


def cache_file(key: str) -> str:
    return f"cache/{key}.safetensors"


def run_file(run: str, name: str) -> str:
    return f"runs/{run}/{name}"


def kept_copy(document: str) -> str:
    return f"kept/{document}.json"


def kept_revision(document: str, revision: int) -> str:
    return f"kept/{document}/{revision:06}.json"


def revision_of(key: str) -> int:
    """0 for any other file."""
    match = _REVISION.fullmatch(key)
    return int(match[1]) if match else 0


def is_own(key: str) -> bool:
    return key in TOP_FILES or bool(CACHE_FILE.fullmatch(key) or RUN_FILE.fullmatch(key))


def key_below(video: str) -> str:
    """A key that stays inside its folder and is not hidden, whatever a manifest calls the video."""
    parts = video.replace("://", "/").split("/")
    return "/".join("%2E" + part[1:] if part.startswith(".") else part for part in parts if part)
