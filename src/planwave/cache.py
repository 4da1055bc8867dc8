"""The user's cache folder. `platformdirs` takes a tenth of a `planwave task` call to load."""

import os
from pathlib import Path


def user_cache() -> Path:
    """Raises RuntimeError if the user has no home."""
    given = Path(os.environ.get("XDG_CACHE_HOME", ""))
    return (given if given.is_absolute() else Path.home() / ".cache") / "planwave"
