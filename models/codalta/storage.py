"""Typed values as compressed JSON. Equal values give equal bytes, so a pack's hash names its content."""

import gzip
from typing import TypeVar

from pydantic import TypeAdapter

Value = TypeVar("Value")


def dump(value: object) -> bytes:
    return gzip.compress(TypeAdapter(type(value)).dump_json(value), mtime=0)


def parse(shape: type[Value], data: bytes) -> Value:
    return TypeAdapter(shape).validate_json(gzip.decompress(data))
