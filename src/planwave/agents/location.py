"""Where the user's project is, since agents keep their trust and their settings by its path."""

import os
from pathlib import Path

from msgspec import Struct

from planwave.workspace.git import Git, GitError, nul_split


class Location(Struct, frozen=True):
    root: Path
    in_place: bool = False

    def main_checkout(self) -> Path:
        """Return the root, or if that is a linked worktree, the checkout that it belongs to."""
        if not (self.root / ".git").is_file():
            return self.root
        try:
            common = Git(self.root).line("rev-parse", "--path-format=absolute", "--git-common-dir")
        except GitError:
            return self.root
        return Path(common).parent if Path(common).name == ".git" else self.root

    def left_behind(self, *paths: str) -> set[str]:
        """Return those of these files that the project has, and an agent's folder will not."""
        from planwave.workspace.includes import INCLUDE_FILE, is_agents_own

        present = [
            path for path in paths if os.path.isfile(self.root / path) and not is_agents_own(path)
        ]
        if self.in_place or not present:
            return set()

        def matching(rules: str) -> set[str]:
            listing = ("ls-files", "-z", "--others", "--ignored", rules, "--", *present)
            return set(nul_split(Git(self.root).attempt(*listing).stdout))

        return matching("--exclude-standard") - matching(f"--exclude-from={INCLUDE_FILE}")
