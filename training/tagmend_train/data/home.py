"""Where features, pixels and downloads are kept between runs."""

import os
from pathlib import Path


def cache_home() -> Path:
    shared_caches = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
    return Path(os.environ.get("TAGMEND_CACHE") or shared_caches / "tagmend").expanduser()
