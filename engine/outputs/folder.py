"""Results appear whole or not at all: they are made aside, then moved into place."""

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock, Timeout

from ..errors import InputError
from ..inputs.raster import Source, close_rasters
from ..inputs.vectors import file_of
from .names import SUMMARY

PARTIAL, EARLIER, LOCK = ".evenground-partial", ".evenground-earlier", ".evenground-lock"
KEPT = ".evenground-unfinished"


@dataclass
class Draft:
    out: Path
    inputs: Sequence[Source]
    overwrite: bool
    replaced: list[Path] = field(default_factory=list)

    @property
    def folder(self) -> Path:
        return self.out / PARTIAL

    def claim(self, *names: str) -> None:
        """Mark whatever has these names to be replaced, or refuse where that is not allowed."""
        present = [self.out / name for name in names if (self.out / name).exists()]
        if present and not self.overwrite:
            raise InputError(
                f"{self.out} already holds results ({present[0].name}).",
                "Choose another folder, or add --overwrite.",
            )
        for source in (Path(file_of(source)).resolve() for source in self.inputs):
            if clash := next((p for p in present if source.is_relative_to(p.resolve())), None):
                raise InputError(
                    f"{clash} is an input of this run, which would replace it.",
                    "Choose another folder.",
                )
        self.replaced += present


@contextmanager
def results(
    out: Path, names: Sequence[str], inputs: Sequence[Source], *, overwrite: bool
) -> Iterator[Draft]:
    """Yield a draft, whose files replace the results called `names` in `out` if all goes well."""
    existed = out.exists()
    try:
        out.mkdir(parents=True, exist_ok=True)
        with FileLock(out / LOCK, timeout=0):
            try:
                _recover(out)
                draft = Draft(out, inputs, overwrite)
                draft.claim(*names)
                draft.folder.mkdir()
                yield draft
                close_rasters()
                _swap(out, draft.replaced)
                shutil.rmtree(out / KEPT, ignore_errors=True)
            finally:
                close_rasters()
                _recover(out)
                with suppress(OSError):  # Windows removes it on release instead
                    (out / LOCK).unlink()
    except Timeout as error:
        raise InputError(
            f"Another run is writing to {out}.", "Wait for it, or choose another folder."
        ) from error
    except OSError as error:
        if not error.strerror:
            raise
        raise _unwritable(out, error) from error
    finally:
        if not existed:
            with suppress(OSError):
                out.rmdir()  # only where nothing came of the run


@contextmanager
def one_file(out: Path, source: Path, *, overwrite: bool) -> Iterator[Path]:
    """Yield a path to write to, whose file takes the place of `out` once it is whole."""
    if out.is_dir() or (out.exists() and not overwrite):
        raise InputError(f"{out} already exists.", "Choose another file name, or add --overwrite.")
    if source.resolve() in (out.resolve(), out.resolve().parent):
        raise InputError(f"{out} is an input, or is inside one.", "Choose another place for it.")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=out.parent, prefix=".evenground-") as aside:
            yield Path(aside, out.name)
            Path(aside, out.name).replace(out)
    except OSError as error:
        raise _unwritable(out, error) from error


def _unwritable(out: Path, error: OSError) -> InputError:
    return InputError(
        f"The results cannot be written to {out}: {error.strerror}.",
        "Check that you may write there, that the disk has room, and that no program has the files open.",
    )


def write_summary(folder: Path, summary: dict[str, object]) -> None:
    text = json.dumps(summary, indent=1, ensure_ascii=False, allow_nan=False, default=str)
    (folder / SUMMARY).write_text(text + "\n", "utf-8")


def _swap(out: Path, replaced: list[Path]) -> None:
    made = sorted((out / PARTIAL).iterdir(), key=lambda path: path.name == SUMMARY)
    (out / EARLIER).mkdir()
    (out / EARLIER / PARTIAL).write_text(json.dumps([path.name for path in made]), "utf-8")
    for path in sorted(replaced, key=lambda path: path.name != SUMMARY):
        for stale in (
            path,
            *(path.with_name(path.name + end) for end in (".ovr", ".aux.xml", "-wal", "-shm")),
        ):
            if stale.exists():
                stale.rename(out / EARLIER / stale.name)
    (out / EARLIER / EARLIER).touch()  # from here on, whatever has a new result's name is new
    for path in made:
        path.rename(out / path.name)
    (out / EARLIER / PARTIAL).unlink()


def _recover(out: Path) -> None:
    """Undo a swap that was cut short, and clear away whatever a run left unfinished."""
    earlier, journal = out / EARLIER, out / EARLIER / PARTIAL
    if journal.exists():
        if (earlier / EARLIER).exists():
            for name in json.loads(journal.read_bytes()):
                if (out / name).exists():
                    (out / name).rename(out / PARTIAL / name)
            (earlier / EARLIER).unlink()
        for path in sorted(earlier.iterdir(), key=lambda path: path.name == SUMMARY):
            if path != journal:
                path.rename(out / path.name)
    for leftover in (earlier, out / PARTIAL):
        shutil.rmtree(leftover, ignore_errors=True)
