"""Keeps the chatter of converters and runtimes, much of it from C++, away from the user."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from functools import cache
from typing import TextIO


@cache
def _nowhere() -> TextIO:
    """Never closed: a library that is imported while silenced keeps it for its log handlers."""
    return open(os.devnull, "w", encoding="utf-8")


@contextmanager
def silenced() -> Iterator[None]:
    """Drop all that is printed in the block. With debug logging on, send it all to stderr."""
    verbose = logging.getLogger("edge_derm").isEnabledFor(logging.DEBUG)
    sink = sys.stderr if verbose else _nowhere()
    sys.stdout.flush()
    sys.stderr.flush()
    with ExitStack() as undo:
        for descriptor in (1, 2):
            original = os.dup(descriptor)
            undo.callback(os.close, original)
            undo.callback(os.dup2, original, descriptor)
            os.dup2(2 if verbose else sink.fileno(), descriptor)
        with redirect_stdout(sink), redirect_stderr(sink):
            yield
