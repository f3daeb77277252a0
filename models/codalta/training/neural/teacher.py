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
        self._read: dict[bytes, Tensor] = {}
        self._room = _MOST_BYTES

    def units(self, ids: Tensor, mask: Tensor, pooling: Tensor) -> Tensor:
        """As the network's. A GPU reads a batch again sooner than Python looks its rows up."""
        if ids.device.type != "cpu":
            return self.network.units(ids, mask, pooling)
        rows = [
            (own[:length], shares[: shares.nonzero()[0].max(initial=0) + 1, :length])
            for own, shares, length in zip(ids.numpy(), pooling.numpy(), mask.sum(dim=1).tolist(), strict=True)
        ]
        keys = [blake2b(own.tobytes() + shares.tobytes(), digest_size=16).digest() for own, shares in rows]
        read = [self._read.get(key, torch.empty(0)) for key in keys]
        if new := [row for row, units in enumerate(read) if not len(units)]:
            for row, units in zip(new, self.network.units(ids[new], mask[new], pooling[new]), strict=True):
                read[row] = units[: len(rows[row][1])].clone()
                if self._room > 0:
                    self._read[keys[row]] = read[row]
                    self._room -= read[row].nbytes
        padded = pad_sequence(read, batch_first=True)
        return torch.nn.functional.pad(padded, (0, 0, 0, pooling.shape[1] - padded.shape[1]))
