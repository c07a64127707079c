"""The largest input that is accepted. docs/cluster.md explains each limit."""

MAX_VIDEOS = 1_000_000
MAX_HOURS = 24
MAX_SIDE_PIXELS = 8192
MAX_STEPS = 100
MAX_FEATURE_WIDTH = 16_384
MAX_FEATURE_VALUES = 1_000_000_000
