"""A teacher's reading of sentences and phrases, remembered from one epoch to the next."""

from hashlib import blake2b

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from codalta.mentions.neural.network import Network

_MOST_BYTES = 2 << 30


class Teacher:
    def __init__(self, network: Network) -> None:
        self.network = network.eval()
        # One array for all. Small ones that last would split up the free memory that each step needs whole.
        self._vectors: Tensor | None = None
        self._places: dict[bytes, slice] = {}
        self._used = 0

    def units(self, ids: Tensor, mask: Tensor, pooling: Tensor) -> Tensor:
        """As the network's. A GPU reads a batch again sooner than Python looks its rows up."""
        if ids.device.type != "cpu":
            return self.network.units(ids, mask, pooling)
        rows = [
            (own[:length], shares[: shares.nonzero()[0].max(initial=0) + 1, :length])
            for own, shares, length in zip(ids.numpy(), pooling.numpy(), mask.sum(dim=1).tolist(), strict=True)
        ]
        keys = [blake2b(own.tobytes() + shares.tobytes(), digest_size=16).digest() for own, shares in rows]
        read = list(map(self._recall, keys))
        if new := [row for row, units in enumerate(read) if not len(units)]:
            for row, units in zip(new, self.network.units(ids[new], mask[new], pooling[new]), strict=True):
                read[row] = units[: len(rows[row][1])]
                self._remember(keys[row], read[row])
        padded = pad_sequence(read, batch_first=True)
        return torch.nn.functional.pad(padded, (0, 0, 0, pooling.shape[1] - padded.shape[1]))

    def _recall(self, key: bytes) -> Tensor:
        """Empty if the row is new."""
        return torch.empty(0) if self._vectors is None else self._vectors[self._places.get(key, slice(0))]

    def _remember(self, key: bytes, units: Tensor) -> None:
        if self._vectors is None:
            self._vectors = units.new_empty(_MOST_BYTES // units[0].nbytes, units.shape[1])
        place = slice(self._used, self._used + len(units))
        if place.stop <= len(self._vectors):
            self._vectors[place] = units.detach()
            self._places[key], self._used = place, place.stop
