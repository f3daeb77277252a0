"""Start a network from a pretrained encoder."""

import copy
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer, normalizers
from transformers import AutoConfig, AutoModel, AutoTokenizer

from codalta.errors import InputError
from codalta.mentions.neural.code_space import Floats
from codalta.mentions.neural.encoding import Encoding, by_length, pad
from codalta.mentions.neural.network import LINK_SIZE, Network, without_cudnn

# Below this code point, single characters survive pruning, so that any Spanish word can still be spelled.
_EAST_ASIAN_SCRIPTS = 0x2E80
_PHRASE_NORM = 4.0
_WORD_NORM = 3.0


def load_tokenizer(name: str) -> Tokenizer:
    """In lower case, since reports come in capitals too."""
    with _loading(name):
        tokenizer: Tokenizer = AutoTokenizer.from_pretrained(name).backend_tokenizer
    tokenizer.no_padding()
    tokenizer.no_truncation()
    steps = [normalizers.NFC(), normalizers.Lowercase(), tokenizer.normalizer]
    tokenizer.normalizer = normalizers.Sequence([step for step in steps if step is not None])
    return tokenizer


def start_network(name: str, pieces: Sequence[int], layers: int | None = None) -> Network:
    """With the embeddings of `pieces` alone, and so many evenly spaced layers."""
    with _loading(name):
        config = AutoConfig.from_pretrained(name)
        # Dropping attention weights costs a tenth of a CPU's time, and the other dropouts remain.
        config.attention_probs_dropout_prob = 0.0
        encoder = AutoModel.from_pretrained(name, config=config, dtype=torch.float32)
    weights = encoder.get_input_embeddings().weight.detach()[list(pieces)]
    encoder.set_input_embeddings(torch.nn.Embedding(len(pieces), weights.shape[1], _weight=weights))
    encoder.config.vocab_size = len(pieces)
    if layers:
        stack = getattr(getattr(encoder, "encoder", None), "layer", ())
        if layers > len(stack):
            raise InputError(f"cannot keep {layers} layers of {name}: it has {len(stack)} of BERT's kind")
        encoder.encoder.layer = _evenly_spaced(stack, layers)
        encoder.config.num_hidden_layers = layers
    return Network(encoder)


def inherit(student: Network, teacher: Network) -> None:
    """Gives a student of the teacher's own encoder what the teacher has learned, in the layers that both have."""
    shallower = copy.deepcopy(teacher)
    encoder: Any = shallower.encoder.encoder
    encoder.layer = _evenly_spaced(encoder.layer, student.encoder.config.num_hidden_layers)
    student.load_state_dict(shallower.state_dict())


def _evenly_spaced(stack: Sequence[torch.nn.Module], count: int) -> torch.nn.ModuleList:
    return torch.nn.ModuleList(stack[int((number + 0.5) * len(stack) / count)] for number in range(count))


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise InputError(f"cannot load the encoder {name}: {str(error).splitlines()[0]}") from None


def prune(tokenizer: Tokenizer, texts: Iterable[str]) -> tuple[str, list[int]]:
    """The tokenizer with only the pieces that `texts` need, and their former ids.

    A multilingual vocabulary is most of a small encoder's weight, and Spanish uses a tenth of it.
    """
    layout = json.loads(tokenizer.to_str())
    if layout["model"]["type"] != "Unigram":
        return tokenizer.to_str(), list(range(tokenizer.get_vocab_size()))
    pieces = layout["model"]["vocab"]
    words = sorted({word for text in texts for word in text.lower().split()})
    used = {
        piece
        for start in range(0, len(words), 500)
        for piece in tokenizer.encode(" ".join(words[start : start + 500])).ids
    }
    used |= {number for number, (piece, _) in enumerate(pieces) if len(piece) == 1 and ord(piece) < _EAST_ASIAN_SCRIPTS}
    # Special tokens are referred to by id, so the leading ones all stay where they are.
    special = {layout["model"]["unk_id"], *tokenizer.encode("").ids}
    kept = sorted(used | set(range(max(special) + 1)))
    layout["model"]["vocab"] = [pieces[number] for number in kept]
    layout["added_tokens"] = [token for token in layout["added_tokens"] if token["id"] <= max(special)]
    return json.dumps(layout, ensure_ascii=False), kept


def pooled(network: Network, encoding: Encoding, phrases: Sequence[str]) -> torch.Tensor:
    rows = [encoding.phrase(phrase) for phrase in phrases]
    device = network.phrase.weight.device
    vectors = torch.zeros(len(rows), network.phrase.in_features, device=device)
    network.eval()
    with torch.no_grad(), without_cudnn():
        for group in by_length([len(row.ids) for row in rows], 2048):
            batch = (torch.from_numpy(array).to(device) for array in pad([rows[index] for index in group]))
            vectors[group] = network.units(*batch)[:, 0]
    return vectors


def align_projections(network: Network, encoding: Encoding, phrases: Sequence[str]) -> None:
    """Start both projections as the encoder's main components, so that its own sense of similarity carries over."""
    sample = pooled(network, encoding, phrases)
    mean = sample.mean(dim=0)
    components = torch.linalg.svd(sample - mean, full_matrices=False).Vh[:LINK_SIZE]
    components *= _PHRASE_NORM / (sample - mean).norm(dim=1).mean()
    with torch.no_grad():
        for projection in (network.phrase, network.reader):
            projection.weight.zero_()
            projection.weight[: len(components)] = components
            projection.bias.copy_(-projection.weight @ mean)


def embed_words(network: Network, encoding: Encoding, words: Sequence[str]) -> Floats:
    with torch.no_grad():
        vectors = torch.nn.functional.normalize(network.phrase(pooled(network, encoding, words)), dim=-1)
    return np.asarray((_WORD_NORM * vectors).cpu())
