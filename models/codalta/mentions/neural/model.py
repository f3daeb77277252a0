"""What a pack stores of the neural stages."""

import gzip
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Self

from codalta.codes import Kind
from codalta.files.serialising import dump, dump_arrays, parse, parse_arrays
from codalta.mentions.neural.code_space import CodeSpace
from codalta.mentions.neural.names import Names
from codalta.mentions.neural.runner import StoredNetwork


@dataclass(frozen=True, kw_only=True, slots=True)
class _Texts:
    tokenizer: str
    config: str
    translations: dict[str, dict[str, float]]
    asserts: bool = False


class _StoredSpaces(Mapping[Kind, CodeSpace]):
    """Unpacks a space each time that it is asked for. A coder asks once, and keeps only a part of it."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self._stored = {kind: files[f"{kind}-codes.npz"] for kind in Kind}

    def __getitem__(self, kind: Kind) -> CodeSpace:
        return CodeSpace.from_arrays(parse_arrays(self._stored[kind]))

    def __iter__(self) -> Iterator[Kind]:
        return iter(self._stored)

    def __len__(self) -> int:
        return len(self._stored)


@dataclass(frozen=True, kw_only=True)
class NeuralModel:
    network: StoredNetwork
    tokenizer: str
    spaces: Mapping[Kind, CodeSpace]
    names: Mapping[Kind, Names]
    translations: dict[str, dict[str, float]]
    # Whether its last training had labelled assertions. Otherwise that head's answers mean nothing.
    asserts: bool = False

    def to_files(self) -> dict[str, bytes]:
        texts = _Texts(
            tokenizer=self.tokenizer, config=self.network.config, translations=self.translations, asserts=self.asserts
        )
        return {
            "texts.json.gz": dump(texts),
            "graph.onnx.gz": gzip.compress(self.network.graph, mtime=0),
            "weights.npz": dump_arrays(self.network.weights),
            **{f"{kind}-codes.npz": dump_arrays(self.spaces[kind].to_arrays()) for kind in Kind},
            **{f"{kind}-names.npz": dump_arrays(self.names[kind].to_arrays()) for kind in Kind},
        }

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Self:
        texts = parse(_Texts, files["texts.json.gz"])
        graph, weights = gzip.decompress(files["graph.onnx.gz"]), parse_arrays(files["weights.npz"])
        return cls(
            network=StoredNetwork(config=texts.config, graph=graph, weights=weights),
            tokenizer=texts.tokenizer,
            spaces=_StoredSpaces(files),
            names={kind: Names.from_arrays(parse_arrays(files[f"{kind}-names.npz"])) for kind in Kind},
            translations=texts.translations,
            asserts=texts.asserts,
        )
