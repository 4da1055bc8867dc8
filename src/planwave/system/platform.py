"""Makes sure that the operating system gives a command what it needs."""

from contextlib import suppress

from planwave.graph.errors import PlanwaveError

_OPEN_FILES = 10_240  # the most that every macOS grants


def require_posix() -> None:
    try:
        import fcntl  # noqa: F401
    except ImportError:
        raise PlanwaveError("planwave needs Linux or macOS; on Windows, run it in WSL") from None


def allow_more_open_files() -> None:
    """Raise the limit on open files, since the usual 256 of macOS is too few for many tasks."""
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
