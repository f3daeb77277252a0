"""Values and arrays as bytes, without pickle. Equal values give equal bytes, so a pack's hash names its content."""

import gzip
import io
import zipfile
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter

Value = TypeVar("Value")


def dump(value: object) -> bytes:
    return gzip.compress(TypeAdapter(type(value)).dump_json(value), mtime=0)


def parse(shape: type[Value], data: bytes) -> Value:
    return TypeAdapter(shape).validate_json(gzip.decompress(data))


def dump_arrays(arrays: Mapping[str, NDArray[Any]]) -> bytes:
    """An .npz archive. Numpy's own writer stamps each member with the time."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, array in arrays.items():
            member = io.BytesIO()
            np.save(member, array, allow_pickle=False)
            # Bytes that use their whole range are weights, which would not shrink and would load slower.
            method = zipfile.ZIP_STORED if array.itemsize == 1 else zipfile.ZIP_DEFLATED
            archive.writestr(zipfile.ZipInfo(f"{name}.npy"), member.getvalue(), method)
    return buffer.getvalue()


def parse_arrays(data: bytes) -> dict[str, NDArray[Any]]:
    with np.load(io.BytesIO(data), allow_pickle=False) as archive:
        return dict(archive)
