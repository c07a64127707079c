"""The largest input that is accepted. docs/cluster.md explains each limit."""

MAX_VIDEOS = 1_000_000
MAX_HOURS = 24
MAX_SIDE_PIXELS = 8192
MAX_STEPS = 100
MAX_FEATURE_WIDTH = 16_384
MAX_FEATURE_VALUES = 1_000_000_000
# How many times over a time-lapse's frames may be repeated to fill a steady rate: by `extract`, and for a TSM.
MAX_EXTRACT_REPEATS = 20
MAX_TSM_REPEATS = 150
# Of a label file, manifest or workbook, unpacked. A million rows of BORIS's export are half of it.
MAX_TABLE_BYTES = 500_000_000
MAX_WORKBOOK_CELLS = 50_000_000
MAX_FEATURE_TEXT_BYTES = 2_000_000_000
