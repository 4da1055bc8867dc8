"""Where planwave keeps its own files: in the project, and in the user's cache folder."""

import os
from pathlib import Path

STATE_FOLDER = ".planwave"


def user_cache() -> Path:
    """Raises RuntimeError if the user has no home."""
    # `platformdirs` takes a tenth of a `planwave task` call to load.
    given = Path(os.environ.get("XDG_CACHE_HOME", ""))
    return (given if given.is_absolute() else Path.home() / ".cache") / "planwave"
