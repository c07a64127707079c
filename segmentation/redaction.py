"""Keeping the passwords and signatures in URIs out of messages and results."""

import re

# A user and password, which may hold any character; or a token alone.
_USER = re.compile(r"(?<=://)(?:[^/\s@:]*:(?!\d+/)\S*|[^/\s]+)@")
_SIGNED_QUERY = re.compile(
    r"\?[^\s?]*(?:sig|signature|token|credential|key|keyid|password|secret)(?:=|%3D)\S*?(?=[\"':,;]*(?:\s|$))",
    re.IGNORECASE,
)


def without_secrets(text: str) -> str:
    """The text with each URI in it cut down to its host and path, if it held a secret."""
    return _USER.sub("", _SIGNED_QUERY.sub("", text))
