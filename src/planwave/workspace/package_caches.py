"""Where package managers keep their downloads, which a sandboxed command may add to."""

import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

# The program, the variable that moves its folder, where that is by default, and what it holds.
_CACHES = (
    ("npm", "npm_config_cache", "~/.npm", ""),
    ("npm", "", "{cache}", "node-gyp"),
    ("corepack", "COREPACK_HOME", "{cache}/node/corepack", ""),
    ("yarn", "YARN_CACHE_FOLDER", "{cache}/yarn", ""),
    ("yarn", "YARN_GLOBAL_FOLDER", "~/.yarn/berry", ""),
    ("pnpm", "", "{cache}", "pnpm"),
    ("pnpm", "PNPM_HOME", "{data}/pnpm", "store"),
    ("bun", "BUN_INSTALL_CACHE_DIR", "~/.bun/install/cache", ""),
    ("deno", "DENO_DIR", "{cache}/deno", ""),
    ("python3", "PIP_CACHE_DIR", "{cache}/pip", ""),
    ("uv", "UV_CACHE_DIR", "{cache}/uv", ""),
    ("poetry", "POETRY_CACHE_DIR", "{cache}/pypoetry", "cache artifacts"),
    ("pdm", "PDM_CACHE_DIR", "{cache}/pdm", ""),
    ("pipenv", "PIPENV_CACHE_DIR", "{cache}/pipenv", ""),
    ("pixi", "PIXI_CACHE_DIR", "{cache}/rattler", ""),
    ("cargo", "CARGO_HOME", "~/.cargo", "registry git"),
    ("go", "GOCACHE", "{cache}/go-build", ""),
    ("go", "GOMODCACHE", "", ""),
    ("go", "GOPATH", "~/go", "pkg"),
    ("java", "", "~/.m2", "repository wrapper"),
    ("java", "GRADLE_USER_HOME", "~/.gradle", "caches wrapper daemon native .tmp"),
    ("composer", "COMPOSER_CACHE_DIR", "{cache}/composer", ""),
    ("dotnet", "NUGET_PACKAGES", "~/.nuget/packages", ""),
    ("mix", "HEX_HOME", "~/.hex", "packages"),
    ("dart", "PUB_CACHE", "~/.pub-cache", "hosted hosted-hashes git _temp"),
    ("ccache", "CCACHE_DIR", "{cache}/ccache", ""),
)


def package_caches() -> list[Path]:
    """Return the caches that exist, after making those of the programs that are installed."""
    cache = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    data = os.environ.get("XDG_DATA_HOME") or "~/.local/share"
    bases = [{"cache": cache, "data": data}]
    if sys.platform == "darwin":
        bases.append({"cache": "~/Library/Caches", "data": "~/Library"})
    found: list[Path] = []
    for program, variable, usual, names in _CACHES:
        given = os.environ.get(variable) or os.environ.get(variable.upper())
        for top in {os.path.expanduser(given or usual.format_map(base)) for base in bases}:
            folders = [Path(top, name) for name in names.split(" ") if os.path.isabs(top)]
            if not all(map(os.path.isdir, folders)) and shutil.which(program):
                for folder in folders:
                    with suppress(OSError):  # the package manager will say what it lacks
                        folder.mkdir(parents=True, exist_ok=True)
            found += filter(os.path.isdir, folders)
    return found
