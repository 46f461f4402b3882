"""Results appear whole or not at all: they are made aside, then moved into place."""

import errno
import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from ...common.files import CHECKPOINTS, DRAFT, LOCK, OWNER, OWNER_VARIABLE, REPLACED, SUMMARY
from ..errors import InputError
from ..inputs.raster import close_rasters
from ..inputs.source import Source, file_of


@dataclass
class Draft:
    """Results that are being written beside the folder `out`'s earlier ones."""

    out: Path
    inputs: Sequence[Source]
    overwrite: bool
    replaced: list[Path] = field(default_factory=list)
    resumable: list[Path] = field(default_factory=list)

    @property
    def folder(self) -> Path:
        """Where to write."""
        return self.out / DRAFT

    def checkpoints(self, fingerprint: bytes) -> Path:
        """Return a folder that outlives a stop, for the work that `fingerprint` identifies.

        It is removed when this run succeeds. Those of other work are left alone.
        """
        folder = self.out / CHECKPOINTS / hashlib.sha256(fingerprint).hexdigest()[:16]
        folder.mkdir(parents=True, exist_ok=True)
        self.resumable.append(folder)
        return folder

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
    """Yield a draft, whose files replace the results called `names` in `out` if all goes well.

    Args:
        out: The results folder.
        names: The files that the draft may hold, and so replaces.
        inputs: Files that must never be replaced.
        overwrite: Whether earlier results may be.

    Raises:
        InputError: The folder holds results, is in use, or cannot be written.
    """
    existed = out.exists()
    try:
        out.mkdir(parents=True, exist_ok=True)
        with FileLock(out / LOCK, timeout=0):
            try:
                _recover(out)
                draft = Draft(out, inputs, overwrite)
                draft.claim(*names)
                draft.folder.mkdir()
                (draft.folder / OWNER).write_text(os.environ.get(OWNER_VARIABLE, ""), "utf-8")
                yield draft
                close_rasters(draft.folder)
                _swap(out, draft.replaced)
                for finished in draft.resumable:
                    shutil.rmtree(finished, ignore_errors=True)
                with suppress(OSError):  # other work may be waiting there
                    (out / CHECKPOINTS).rmdir()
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
        raise _file_error(out, error) from error
    finally:
        if not existed:
            with suppress(OSError):
                out.rmdir()  # only where nothing came of the run


@contextmanager
def one_file(out: Path, source: Path, *, overwrite: bool) -> Iterator[Path]:
    """Yield a path to write to, whose file takes the place of `out` once it is whole.

    Args:
        out: The file to make.
        source: The input, which must never be replaced.
        overwrite: Whether an earlier `out` may be.
    """
    if out.is_dir() or (out.exists() and not overwrite):
        raise InputError(f"{out} already exists.", "Choose another file name, or add --overwrite.")
    if source.resolve() in (out.resolve(), out.resolve().parent):
        raise InputError(f"{out} is an input, or is inside one.", "Choose another place for it.")
    # Not a TemporaryDirectory: on Windows, files keep its owner-only permissions when they leave it.
    aside = out.parent / f".evenground-{uuid.uuid4().hex}"
    try:
        aside.mkdir(parents=True)
        yield aside / out.name
        (aside / out.name).replace(out)
    except OSError as error:
        raise _file_error(out.parent, error) from error
    finally:
        shutil.rmtree(aside, ignore_errors=True)


def _file_error(out: Path, error: OSError) -> InputError:
    """Blame the file that failed: only one in or above `out` is the output's fault."""
    if isinstance(error.filename, str) and error.errno != errno.ENOSPC:
        failed = Path(error.filename).resolve()
        if not failed.is_relative_to(out.resolve()) and not out.resolve().is_relative_to(failed):
            return InputError(
                f"{error.filename} cannot be opened: {error.strerror}.",
                "Check that it is a file that you may use, and that no program has it locked.",
            )
    return InputError(
        f"The results cannot be written to {out}: {error.strerror}.",
        "Check that you may write there, that the disk has room, and that no program has the files open.",
    )


def _swap(out: Path, replaced: list[Path]) -> None:
    made = [path for path in (out / DRAFT).iterdir() if path.name != OWNER]
    made.sort(key=lambda path: path.name == SUMMARY)
    (out / REPLACED).mkdir()
    (out / REPLACED / DRAFT).write_text(json.dumps([path.name for path in made]), "utf-8")
    for path in sorted(replaced, key=lambda path: path.name != SUMMARY):
        for stale in (
            path,
            *(path.with_name(path.name + end) for end in (".ovr", ".aux.xml", "-wal", "-shm")),
        ):
            if stale.exists():
                stale.rename(out / REPLACED / stale.name)
    (out / REPLACED / REPLACED).touch()  # from here on, whatever has a new result's name is new
    for path in made:
        path.rename(out / path.name)
    (out / REPLACED / DRAFT).unlink()


def _recover(out: Path) -> None:
    """Undo a swap that was cut short, and clear away whatever a run left unfinished."""
    earlier = out / REPLACED
    journal = earlier / DRAFT
    if journal.exists():
        if (earlier / REPLACED).exists():
            for name in json.loads(journal.read_bytes()):
                if (out / name).exists():
                    (out / name).rename(out / DRAFT / name)
            (earlier / REPLACED).unlink()
        for path in sorted(earlier.iterdir(), key=lambda path: path.name == SUMMARY):
            if path != journal:
                path.rename(out / path.name)
    for leftover in (earlier, out / DRAFT):
        shutil.rmtree(leftover, ignore_errors=True)
