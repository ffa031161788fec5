"""Tells from the files' text whether any test is marked. A client that is made at import cannot wait for collection."""

from __future__ import annotations

import fnmatch
import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path

import pytest

_MENTION = re.compile(rb"""mark\.evalharness|marker\(\s*["']evalharness""")


def mentions_marker(file: Path) -> bool:
    try:
        return bool(_MENTION.search(file.read_bytes()))
    except OSError:
        return False


def may_have_marked_tests(config: pytest.Config) -> bool:
    here = config.invocation_params.dir
    # An option of a conftest's own is not known yet, so its value may stand among these.
    places = [here / word.partition("::")[0] for word in config.known_args_namespace.file_or_dir]
    places = [place for place in places if os.path.exists(place)]
    if not places and here == config.rootpath:
        places = [place for pattern in config.getini("testpaths") for place in _matches(here, pattern)]
    return any(mentions_marker(file) for place in places or [here] for file in _files(place, config))


def _matches(folder: Path, pattern: str) -> list[Path]:
    return [folder / match for match in glob.glob(pattern, root_dir=folder, recursive=True)]


def _files(place: Path, config: pytest.Config) -> Iterator[Path]:
    yield place
    yield from (folder / "conftest.py" for folder in place.parents)
    patterns, skipped = ["conftest.py", *config.getini("python_files")], config.getini("norecursedirs")
    for folder, folders, files in os.walk(place):
        is_environment = "pyvenv.cfg" in files or "conda-meta" in folders
        folders[:] = [name for name in folders if not (is_environment or _fits(name, skipped))]
        yield from (Path(folder, name) for name in files if _fits(name, patterns))


def _fits(name: str, patterns: list[str]) -> bool:
    return any(fnmatch.fnmatch(name, pattern) for pattern in patterns)
