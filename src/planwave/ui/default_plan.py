"""Finds the plan that a command works on when it is given none."""

import os
import re
from pathlib import Path

from planwave.system import disk
from planwave.system.places import SETTINGS_FILE, project_root


def default_plan() -> str | None:
    """Return the settings' `plan` as a path from the current folder, or None if they have none."""
    root = project_root(Path.cwd())
    file = root / SETTINGS_FILE
    # `planwave task` needs no other setting, so it neither waits for them nor fails on them.
    if not (os.path.isfile(file) and re.search(rb"\bplan[\"']?\s*=", disk.read_bytes(file))):
        return None
    from planwave.settings import load_settings

    plan = load_settings(root, {}).plan
    return os.path.relpath(root / os.path.expanduser(plan)) if plan else None
