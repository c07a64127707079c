"""Joining a cluster, or starting a local Ray that talks to nothing but itself."""

import logging
import os
import secrets
import site
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from segmentation.errors import ActionsegError
from segmentation.progress import Progress

_LOCAL = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    # Binds to loopback. Otherwise Ray finds its address by opening a socket to a public resolver.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}
# Standard output is for data, and Ray would print its own news there.
_SILENT: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}


def _join(address: str) -> None:
    import ray

    # A submitted job brings its code with it; any other driver sends the package.
    package = str(Path(__file__).parents[1])
    try:
        ray.init(address, runtime_env=None if is_submitted_job() else {"py_modules": [package]}, **_SILENT)
    except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
        raise ActionsegError(f"cannot join the Ray cluster at {address}: {' '.join(str(error).split())}") from None


def _forget_token() -> None:
    from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

    AuthenticationTokenLoader.instance().reset_cache()


@contextmanager
def _environment(values: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in values.keys() & os.environ.keys()}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            os.environ.pop(name, None)
        os.environ.update(before)


def _start_local(private_home: str) -> None:
    # A head asks the cloud metadata addresses where it runs unless its home holds this file.
    # Workers get the real home back, for the user's credentials. The token is never written down.
    (Path(private_home) / "ray_bootstrap_config.yaml").write_text("{}")
    real_home = {"env_vars": {"HOME": str(Path.home())}}
    private = {"HOME": private_home, "PYTHONUSERBASE": site.getuserbase(), "RAY_AUTH_TOKEN": secrets.token_hex(32)}
    with _environment(_LOCAL | private):
        import ray
        from ray._private import ray_constants

        _forget_token()
        # Ray reads its variable only once, and may have been imported before.
        before, ray_constants.ENABLE_RAY_CLUSTER = ray_constants.ENABLE_RAY_CLUSTER, False
        try:
            ray.init("local", include_dashboard=False, runtime_env=real_home, **_SILENT)
        finally:
            ray_constants.ENABLE_RAY_CLUSTER = before


@contextmanager
def connected(progress: Progress) -> Iterator[None]:
    """Leaves running a Ray that the caller started."""
    if ray_is_running():
        yield
        return
    with tempfile.TemporaryDirectory(prefix="actionseg-") as private_home:
        address = os.environ.get("RAY_ADDRESS", "local") or "local"
        with progress.timed("start"):
            _start_local(private_home) if address == "local" else _join(address)
        import ray

        try:
            yield
        finally:
            ray.shutdown()
            _forget_token()


def is_submitted_job() -> bool:
    return "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ


def ray_is_running() -> bool:
    return "ray" in sys.modules and sys.modules["ray"].is_initialized()
