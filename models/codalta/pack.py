"""A pack is a trained model: a folder of weights and statistics with a manifest, and no pickle."""

import hashlib
import json
import os
import tempfile
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from pydantic import TypeAdapter, ValidationError

from codalta.episode.decision_model import DecisionModel
from codalta.errors import InputError
from codalta.mentions.gate import Gate
from codalta.mentions.keyphrases import KnowledgeBase
from codalta.mentions.neural.model import NeuralModel
from codalta.ranking.documents import DischargeModel
from codalta.ranking.fusion import Fusion
from codalta.ranking.lexical import LexicalModel

FORMAT_VERSION = 1
SHIPPED = Path(__file__).with_name("shipped_pack")
_MANIFEST = "manifest.json"
# Each part is a subfolder.
_PARTS: dict[str, Any] = {
    "lexical": LexicalModel,
    "keyphrases": KnowledgeBase,
    "neural": NeuralModel,
    "fusion": Fusion,
    "gate": Gate,
    "history": DischargeModel,
    "decision": DecisionModel,
}
_NETWORK_PARTS = frozenset({"keyphrases", "neural", "fusion", "gate"})


def fingerprint(text: str) -> str:
    """Recognises a training document again, however its lines were wrapped, without holding its words."""
    return hashlib.sha256(" ".join(text.split()).encode()).hexdigest()[:12]


@dataclass(frozen=True, kw_only=True, slots=True)
class Manifest:
    format_version: int = FORMAT_VERSION
    # The edition of the training labels. The coder carries them forward to the one in force.
    edition: str
    credits: tuple[str, ...]
    # By system, task and measure, on validation documents that were held back while they were scored.
    scores: dict[str, dict[str, dict[str, float]]] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    fitted_on: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Pack:
    manifest: Manifest
    lexical: LexicalModel | None = None
    keyphrases: KnowledgeBase | None = None
    # These two come together.
    neural: NeuralModel | None = None
    fusion: Fusion | None = None
    # Without it, the network reads every sentence.
    gate: Gate | None = None
    history: DischargeModel | None = None
    # Without it, the shipped pack's decides, with no help from a network.
    decision: DecisionModel | None = None

    @property
    def id(self) -> str:
        return hashlib.sha256(json.dumps(self.manifest.files, sort_keys=True).encode()).hexdigest()[:12]

    @property
    def seen_codes(self) -> set[str]:
        """The codes that its training documents carried."""
        seen = set(self.lexical.neighbours.frequency) if self.lexical else set()
        return seen | {code for _, code in (self.history.frequencies if self.history else ())}

    @classmethod
    def load(cls, folder: Path | None = None, *, network: bool = True) -> Self:
        """Without `network`, the parts that only serve the network stay on disk."""
        folder = folder or SHIPPED
        manifest = _read_manifest(folder)
        parts: dict[str, dict[str, bytes]] = defaultdict(dict)
        for name, digest in manifest.files.items():
            part, _, file = name.partition("/")
            if network or part not in _NETWORK_PARTS:
                parts[part][file] = _read_checked(folder, name, digest)
        if unknown := parts.keys() - _PARTS.keys():
            raise InputError(f"{folder}: this Codalta does not know the pack's part {min(unknown)}")
        return cls(manifest=manifest, **{name: _PARTS[name].from_files(files) for name, files in parts.items()})

    def save(self, folder: Path) -> Self:
        """Write the pack whole or not at all, and return it with its hashes."""
        check_destination(folder)
        parts = {name: getattr(self, name) for name in _PARTS}
        files = {
            f"{name}/{file}": data for name, part in parts.items() if part for file, data in part.to_files().items()
        }
        manifest = replace(
            self.manifest, files={name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
        )
        files[_MANIFEST] = TypeAdapter(Manifest).dump_json(manifest, indent=1) + b"\n"
        folder = folder.resolve()
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            new, old = Path(scratch, "new"), Path(scratch, "old")
            for name, data in files.items():
                (new / name).parent.mkdir(parents=True, exist_ok=True)
                (new / name).write_bytes(data)
            if folder.exists():
                folder.rename(old)
            new.rename(folder)
        return replace(self, manifest=manifest)


def shipped_decision() -> DecisionModel:
    files = {name: digest for name, digest in _read_manifest(SHIPPED).files.items() if name.startswith("decision/")}
    read = {name.partition("/")[2]: _read_checked(SHIPPED, name, digest) for name, digest in files.items()}
    return DecisionModel.from_files(read).without_network()


def check_destination(folder: Path) -> None:
    """Saving replaces the folder, so it may hold a pack's own files and nothing else."""
    parent = next(path for path in folder.resolve().parents if path.exists())
    if not (parent.is_dir() and os.access(parent, os.W_OK)) or folder.is_mount():
        raise InputError(f"{folder} cannot be created or replaced; choose a folder inside one that you can write to")
    if not folder.exists():
        return
    own = {_MANIFEST, *_read_manifest(folder).files} if (folder / _MANIFEST).exists() else set()
    held = {path.relative_to(folder).as_posix() for path in folder.rglob("*") if not path.is_dir()}
    if not folder.is_dir() or held - own:
        raise InputError(f"{folder} holds something other than a pack; choose a new or empty folder")


def _read_manifest(folder: Path) -> Manifest:
    try:
        fields = json.loads((folder / _MANIFEST).read_bytes())
        if (version := fields["format_version"]) != FORMAT_VERSION:
            raise InputError(f"{folder}: the pack has format {version}; this Codalta reads format {FORMAT_VERSION}")
        return TypeAdapter(Manifest).validate_python(fields)
    except OSError as error:
        raise InputError(f"{folder} is not a pack: {_MANIFEST}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError, ValidationError):
        raise InputError(f"{folder} is not a pack: {_MANIFEST} is not a pack's manifest") from None


def _read_checked(folder: Path, name: str, digest: str) -> bytes:
    if Path(name).is_absolute() or ".." in Path(name).parts:
        raise InputError(f"{folder}: the manifest names a file outside the pack")
    try:
        data = (folder / name).read_bytes()
    except OSError as error:
        raise InputError(f"{folder}: the pack is incomplete: {name}: {error.strerror}") from None
    if hashlib.sha256(data).hexdigest() != digest:
        raise InputError(f"{folder}: the pack is damaged: {name} does not match its hash")
    return data
