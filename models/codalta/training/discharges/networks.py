"""Trains the LSTM and XML-CNN. Their word embeddings are learnt with them."""

import numpy as np
import torch
from scipy.sparse import csr_array
from scipy.special import logit
from torch import Tensor, nn

from codalta.files.arrays import Array
from codalta.ranking.documents.rankers import POOLED_REGIONS, Convolutional, Recurrent, Terms, word_numbers
from codalta.training.discharges.rankers import common_words

_DIMENSIONS, _STATE, _FILTERS, _FILTER_WIDTH, _BOTTLENECK = 64, 128, 256, 3, 128
_EPOCHS, _BATCH, _LEARNING_RATE, _DROPOUT = 10, 16, 0.005, 0.3


class SequenceNetwork(nn.Module):
    def __init__(self, terms: Terms, labels: csr_array, pooled: int, hidden: int) -> None:
        super().__init__()
        self.vocabulary = common_words(terms)
        self.embeddings = nn.Embedding(len(self.vocabulary) + 1, _DIMENSIONS, padding_idx=0)
        # Max-pooled features are nearly alike in all reports. Uncentred, they teach nothing but the codes' frequencies.
        self.centre = nn.BatchNorm1d(pooled, affine=False)
        self.dropout = nn.Dropout(_DROPOUT)
        self.output = nn.Linear(hidden, labels.shape[1])
        self.embeddings.weight.data *= 0.3
        # Starting from each code's base rate saves the first epochs.
        self.output.weight.data.zero_()
        self.output.bias.data = torch.tensor(logit((labels.sum(axis=0) + 0.1) / (labels.shape[0] + 1))).float()

    def pad(self, sequences: list[Array]) -> tuple[Tensor, Tensor]:
        """Word numbers by report and position, and each report's length."""
        words = [torch.from_numpy(word_numbers(self.vocabulary, sequence)) for sequence in sequences]
        return nn.utils.rnn.pad_sequence(words, batch_first=True), torch.tensor([len(found) for found in words])

    def weights(self, after_centring: str) -> dict[str, Array]:
        """By name, with the centring folded into the linear layer that follows it."""
        weights = {name: value.numpy() for name, value in self.state_dict().items()}
        scaled = weights[f"{after_centring}.weight"] / np.sqrt(weights["centre.running_var"] + self.centre.eps)
        shifted = weights[f"{after_centring}.bias"] - scaled @ weights["centre.running_mean"]
        return weights | {f"{after_centring}.weight": scaled, f"{after_centring}.bias": shifted}


class Lstm(SequenceNetwork):
    def __init__(self, terms: Terms, labels: csr_array) -> None:
        super().__init__(terms, labels, _STATE, _STATE)
        self.lstm = nn.LSTM(_DIMENSIONS, _STATE, batch_first=True)

    def forward(self, words: Tensor, lengths: Tensor) -> Tensor:
        states, _ = self.lstm(self.embeddings(words))
        padding = torch.arange(words.shape[1]) >= lengths[:, None]
        pooled = states.masked_fill(padding[:, :, None], -1).max(dim=1).values
        margins: Tensor = self.output(self.dropout(self.centre(pooled)))
        return margins

    def export(self) -> Recurrent:
        weights = self.weights("output")
        return Recurrent(
            vocabulary=self.vocabulary,
            embeddings=weights["embeddings.weight"],
            input_weights=weights["lstm.weight_ih_l0"],
            state_weights=weights["lstm.weight_hh_l0"],
            gate_bias=weights["lstm.bias_ih_l0"] + weights["lstm.bias_hh_l0"],
            output=weights["output.weight"],
            output_bias=weights["output.bias"],
        )


class XmlCnn(SequenceNetwork):
    def __init__(self, terms: Terms, labels: csr_array) -> None:
        super().__init__(terms, labels, _FILTERS * POOLED_REGIONS, _BOTTLENECK)
        self.filters = nn.Conv1d(_DIMENSIONS, _FILTERS, _FILTER_WIDTH, padding=_FILTER_WIDTH // 2)
        self.bottleneck = nn.Linear(_FILTERS * POOLED_REGIONS, _BOTTLENECK)

    def forward(self, words: Tensor, lengths: Tensor) -> Tensor:
        features = self.filters(self.embeddings(words).transpose(1, 2))
        regions = torch.arange(words.shape[1]) * POOLED_REGIONS // lengths[:, None]
        pooled = [(features * (regions == region)[:, None]).max(dim=2).values for region in range(POOLED_REGIONS)]
        centred = self.centre(torch.cat(pooled, dim=1).relu())
        margins: Tensor = self.output(self.bottleneck(self.dropout(centred)).relu())
        return margins

    def export(self) -> Convolutional:
        weights = self.weights("bottleneck")
        return Convolutional(
            vocabulary=self.vocabulary,
            embeddings=weights["embeddings.weight"],
            filters=weights["filters.weight"],
            filter_bias=weights["filters.bias"],
            bottleneck=weights["bottleneck.weight"],
            bottleneck_bias=weights["bottleneck.bias"],
            output=weights["output.weight"],
            output_bias=weights["output.bias"],
        )


def fit_network(name: str, terms: Terms, labels: csr_array) -> Recurrent | Convolutional:
    torch.manual_seed(0)
    network = Lstm(terms, labels) if name == "lstm" else XmlCnn(terms, labels)
    optimiser = torch.optim.Adam(network.parameters(), _LEARNING_RATE)
    random = np.random.default_rng(0)
    lengths = np.array([len(sequence) for sequence in terms.sequences])
    for _ in range(_EPOCHS):
        # Reports of similar length share a batch, which spares most of the padding.
        order = np.argsort(lengths * random.uniform(0.8, 1.2, len(lengths)))
        batches = np.array_split(order, max(len(order) // _BATCH, 1))
        for batch in (batches[at] for at in random.permutation(len(batches))):
            margins = network(*network.pad([terms.sequences[report] for report in batch]))
            targets = torch.from_numpy(labels[batch].toarray())
            optimiser.zero_grad()
            loss = nn.functional.binary_cross_entropy_with_logits(margins, targets, reduction="sum") / len(batch)
            torch.autograd.backward(loss)
            optimiser.step()
    return network.export()
