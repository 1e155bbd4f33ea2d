"""Model files: a zip of `model.json` and `.npy` arrays. Nothing in one is ever unpickled."""

import hashlib
import io
import json
import zipfile
import zlib
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np

from gigactf import ownership, storage
from gigactf.errors import ModelError, StoreError

Arrays = Mapping[str, np.ndarray]
Loaded = TypeVar("Loaded")

MAX_BYTES = 1 << 30
COMMANDS = {"gigactf-model": "gigactf label", "gigactf-tile-model": "gigactf tiles label"}
MODEL = ownership.Kind(rb"(?s)\APK\x03\x04.{26}model\.json")  # the name of a zip's first member
PREVIOUS = ".previous"  # added to the name of a model that is replaced


def digest(*values: Any, arrays: Arrays | None = None) -> str:
    """A fingerprint of JSON values and named arrays."""
    state = hashlib.sha256(json.dumps(values, sort_keys=True).encode())
    for name, array in sorted((arrays or {}).items()):
        state.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
    return state.hexdigest()[:32]


def check_target(path: storage.PathLike) -> None:
    """Refuse to put a model in place of anything but a model, such as the labels named by mistake."""
    path = storage.locate(path)
    for target in (path, path + PREVIOUS) if storage.exists(path) else ():
        with storage.trying(target, "read it"):
            if ownership.claim_on(target, MODEL) is not ownership.Claim.OURS:
                raise StoreError(f"{storage.public(target)}: it exists and is not a model; choose another name")


def save(path: storage.PathLike, kind: str, version: int, fields: dict[str, Any], arrays: Arrays) -> str | None:
    """Returns where the model that was at `path` is kept, or None if there was none that differs from this one."""
    check_target(path)
    path, kept = storage.locate(path), None
    with storage.replacing(path) as scratch:
        with zipfile.ZipFile(scratch, "w") as bundle:
            # ZipInfo's fixed date makes equal models equal files.
            header = json.dumps({"format": kind, "format_version": version, **fields}, indent=1)
            bundle.writestr(zipfile.ZipInfo("model.json"), header, zipfile.ZIP_DEFLATED)
            for name, array in arrays.items():
                buffer = io.BytesIO()
                np.save(buffer, array, allow_pickle=False)
                bundle.writestr(zipfile.ZipInfo(f"{name}.npy"), buffer.getvalue(), zipfile.ZIP_DEFLATED)
        # A copy, so that `path` holds a model at every moment.
        if storage.exists(path) and (before := storage.read_bytes(path)) not in (b"", storage.read_bytes(scratch)):
            kept = path + PREVIOUS
            storage.write_bytes(kept, before)
    return kept


def load(path: storage.PathLike, kind: str, version: int, build: Callable[[dict[str, Any], Arrays], Loaded]) -> Loaded:
    """Read a file of this kind through `build`, which raises KeyError or ValueError if the parts do not fit."""
    path = storage.locate(path)
    name = storage.public(path)
    try:
        with storage.open_file(path) as file, zipfile.ZipFile(file) as bundle:
            if sum(entry.file_size for entry in bundle.infolist()) > MAX_BYTES:
                raise ModelError(f"{name}: it unpacks to over {MAX_BYTES >> 30} GiB, which no model does")
            fields = json.loads(bundle.read("model.json"))
            if fields["format"] != kind:
                raise ModelError(f"{name}: this kind of model is used with '{COMMANDS[fields['format']]}'")
            if fields["format_version"] > version:
                raise ModelError(
                    f"{name}: it has format version {fields['format_version']}; upgrade gigactf to read it"
                )
            members = [member for member in bundle.namelist() if member.endswith(".npy")]
            return build(fields, {m[:-4]: np.load(io.BytesIO(bundle.read(m)), allow_pickle=False) for m in members})
    except FileNotFoundError:
        raise ModelError(f"{name}: no such file; train a model first, and name it before the images") from None
    except OSError as error:
        raise ModelError(f"{name}: cannot read it ({error.strerror or error})") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, LookupError, AttributeError, TypeError, ValueError, MemoryError):
        raise ModelError(
            f"{name}: not a gigactf model, or a damaged one; name the model first, or train again"
        ) from None
