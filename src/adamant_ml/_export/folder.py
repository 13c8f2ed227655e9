"""Fill a folder with an export, and harm nothing else in it."""

from pathlib import Path

from adamant_ml._errors import InputError
from adamant_ml._export.core import core_files
from adamant_ml._export.header import header_text
from adamant_ml._export.names import check_name
from adamant_ml._export.source import source_text
from adamant_ml._files import PathLike, SaveError, write_atomically
from adamant_ml._model import Model
from adamant_ml._model.writer import repacked

BANNER = b"/* Written by adamant-ml (MIT licence). The next export replaces this file. */"


def is_exported(path: Path) -> bool:
    """Also true of the empty file that an interrupted export may leave."""
    with path.open("rb") as file:
        return file.read(len(BANNER)) in (BANNER, b"")


def update(path: Path, content: bytes) -> None:
    """A new file has nothing to lose, so it does not wait for the disk. An equal one keeps its date, so that
    it is not compiled again."""
    if not path.exists():
        path.write_bytes(content)
    elif path.read_bytes() != content:
        write_atomically(path, content)


def export_c(model: Model, folder: PathLike, name: str) -> Path:
    """Write ``<name>.h``, ``<name>.c`` and the core, and return the header's path."""
    check_name(name)
    stripped, folder = Model(repacked(model)), Path(folder)
    texts = core_files(name) | {
        f"{name}.c": source_text(stripped, name),
        f"{name}.h": header_text(stripped, name),
    }
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path in (folder / file for file in texts):
            if path.exists() and not is_exported(path):
                raise InputError(f"{path} exists and is not from an export: choose another folder or name")
        for file, text in texts.items():
            update(folder / file, BANNER + b"\n" + text.encode())
        for path in folder.glob("adamant_*.[ch]"):
            if path.name not in texts and is_exported(path):
                path.unlink()
    except SaveError:
        raise
    except OSError as error:
        raise SaveError(f"{error.filename or folder}: cannot export there: {error.strerror}") from error
    return folder / f"{name}.h"
