"""Start a network from a pretrained encoder."""

import json
from collections.abc import Iterable, Sequence

import numpy as np
import torch
from tokenizers import Tokenizer, normalizers
from transformers import AutoConfig, AutoModel, AutoTokenizer

from codalta.errors import InputError
from codalta.mentions.neural.code_space import Floats
from codalta.mentions.neural.encoding import Encoding, by_length, pad
from codalta.mentions.neural.network import LINK_SIZE, Network

# Below this code point, single characters survive pruning, so that any Spanish word can still be spelled.
_EAST_ASIAN_SCRIPTS = 0x2E80
_PHRASE_NORM = 4.0
_WORD_NORM = 3.0


def start_network(name: str, texts: Iterable[str]) -> tuple[Network, str]:
    """The network and its tokenizer, in lower case since reports come in capitals too."""
    try:
        tokenizer = AutoTokenizer.from_pretrained(name).backend_tokenizer
        config = AutoConfig.from_pretrained(name)
        # Dropping attention weights costs a tenth of a CPU's time, and the other dropouts remain.
        config.attention_probs_dropout_prob = 0.0
        encoder = AutoModel.from_pretrained(name, config=config, dtype=torch.float32)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot load the encoder {name}: {str(error).splitlines()[0]}") from None
    tokenizer.no_padding()
    tokenizer.no_truncation()
    steps = [normalizers.NFC(), normalizers.Lowercase(), tokenizer.normalizer]
    tokenizer.normalizer = normalizers.Sequence([step for step in steps if step is not None])
    if json.loads(tokenizer.to_str())["model"]["type"] != "Unigram":
        return Network(encoder), tokenizer.to_str()
    pruned, kept = _prune(tokenizer, texts)
    weights = encoder.get_input_embeddings().weight.detach()[kept]
    encoder.set_input_embeddings(torch.nn.Embedding(len(kept), weights.shape[1], _weight=weights))
    encoder.config.vocab_size = len(kept)
    return Network(encoder), pruned


def _prune(tokenizer: Tokenizer, texts: Iterable[str]) -> tuple[str, list[int]]:
    """A multilingual vocabulary is most of a small encoder's weight, and Spanish uses a tenth of it."""
    layout = json.loads(tokenizer.to_str())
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
    with torch.no_grad():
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
