"""The shortcuts that training takes give what torch's own operations give."""

from importlib.util import find_spec

import numpy as np
import pytest
from scipy.sparse import random_array

from codalta.mentions.neural.code_space import CodeSpace
from codalta.mentions.neural.encoding import Pieces, pad
from tests.support.needs import missing

if HAS_TORCH := all(map(find_spec, ("torch", "transformers"))):
    import torch
    from transformers import BertConfig, BertModel

    from codalta.mentions.neural.network import LINK_SIZE, Network
    from codalta.training.neural.cpu import tuned_for_cpu
    from codalta.training.neural.encoder import inherit
    from codalta.training.neural.losses import CodeHead
    from codalta.training.neural.teacher import Teacher


def tiny_network(layers):
    sizes = {"hidden_size": 16, "num_attention_heads": 2, "intermediate_size": 32, "vocab_size": 20}
    return Network(BertModel(BertConfig(num_hidden_layers=layers, **sizes)))


@pytest.fixture(autouse=True)
def seeded():
    if not HAS_TORCH:
        missing("the train extra")
    torch.manual_seed(0)


def test_the_loss_of_codes_and_its_gradient_are_a_cross_entropys():
    composition = random_array((30, 12), density=0.3, format="csr", dtype=np.float32, rng=0)
    names = [str(number) for number in range(30)]
    vectors = torch.randn(12, LINK_SIZE).numpy()
    head = CodeHead(
        CodeSpace(codes=names, seen=np.ones(30), parts=names[:12], composition=composition, vectors=vectors)
    )
    phrases, rows, weights = (
        torch.randn(5, LINK_SIZE, requires_grad=True),
        torch.tensor([3, 3, 0, 29, 7]),
        torch.rand(5),
    )
    logits = phrases @ (torch.tensor(composition.toarray()) @ head.vectors).T
    losses = head(phrases, rows), torch.nn.functional.cross_entropy(logits, rows, reduction="none")
    own, usual = ((loss, *torch.autograd.grad(loss @ weights, [phrases, head.vectors])) for loss in losses)
    torch.testing.assert_close(own, usual, atol=1e-3, rtol=1e-3)


def test_a_teacher_reads_a_sentence_once_and_answers_the_same_in_any_batch():
    network = tiny_network(1)
    teacher, read = Teacher(network), []
    short, long = Pieces((1, 5, 6, 2), ((1,), (2,))), Pieces((1, 7, 8, 9, 2), ((1,), (2,), (3,)))
    as_one_word = Pieces(short.ids, ((1, 2),))
    for rows in ([short], [long, short], [as_one_word, short, long]):
        batch = [torch.from_numpy(array) for array in pad(rows)]
        wanted = network.units(*batch)
        with network.encoder.register_forward_hook(lambda _, __, out: read.append(len(out.last_hidden_state))):
            torch.testing.assert_close(teacher.units(*batch), wanted)
    assert read == [1, 1, 1]


def test_dropout_on_a_cpu_drops_its_share_and_keeps_the_mean():
    network, ones = tiny_network(1), torch.ones(301, 333)
    with tuned_for_cpu(network):
        dropped = network.dropout(ones)
        assert network.eval().dropout(ones).equal(ones)
    assert (dropped == 0).float().mean() == pytest.approx(network.dropout.p, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.01)


def test_a_student_inherits_its_teachers_heads_and_every_other_layer():
    teacher, student = tiny_network(4), tiny_network(2)
    inherit(student, teacher)
    for own, theirs in zip(student.encoder.encoder.layer, teacher.encoder.encoder.layer[1::2], strict=True):
        torch.testing.assert_close(own.state_dict(), theirs.state_dict())
    assert student.tags.weight.equal(teacher.tags.weight)
