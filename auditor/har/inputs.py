"""Opening a recording: a file or standard input (`-`), gzipped or not."""

import gzip
import io
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from auditor.util.errors import UsageError

_HEAD = 64 * 1024


@dataclass
class Input:
    name: str
    #: Where the files that it refers to are; standard input has no such place.
    folder: Path | None
    #: Its first characters, which have already been taken from `rest`.
    head: str
    rest: IO[str]

    def damaged(self, line: int, problem: object) -> UsageError:
        return UsageError(f"{self.name}, line {line}: {problem}")


@contextmanager
def _progress_bar(file: Any, name: str) -> Iterator[Any]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import wrap_file

    size, console = os.fstat(file.fileno()).st_size, Console(stderr=True)
    with wrap_file(file, size, description=escape(name), console=console, transient=True) as bar:
        yield bar


@contextmanager
def open_input(path: str | Path, *, progress: bool = False) -> Iterator[Input]:
    piped = path == "-"
    name = "standard input" if piped else str(path)
    try:
        with ExitStack() as stack:
            file: Any = sys.stdin.buffer if piped else stack.enter_context(open(path, "rb"))
            zipped = file.peek(1)[:1] == b"\x1f"
            if progress and file.seekable():
                file = stack.enter_context(_progress_bar(file, name))
            if zipped:
                file = stack.enter_context(gzip.open(file))
            text = io.TextIOWrapper(file, encoding="utf-8-sig", errors="replace")
            stack.callback(text.detach)
            yield Input(name, None if piped else Path(path).parent, text.read(_HEAD), text)
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise UsageError(f"{name}: damaged gzip data ({error})") from None
    except OSError as error:
        raise UsageError(f"cannot read {name}: {error.strerror}") from None
