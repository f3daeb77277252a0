from tests.model.judging import DIFFERENT, SHARED, SIGNED
from tests.model.run import model_run


def test_every_record_ends_as_the_model_says(tmp_path):
    totals = model_run(tmp_path, documents=160, seed=1)
    assert not totals[DIFFERENT]
    # Holding or flagging everything would be no way to pass.
    assert totals["exact"] > 120
    assert totals["held"] < 8
    assert min(totals["mergers"], totals[SHARED], totals[SIGNED]) > 10


def test_the_run_fails_without_the_receipts(tmp_path):
    assert model_run(tmp_path, documents=40, seed=1, receipts=False)[DIFFERENT]


def test_the_run_fails_without_the_reconciler(tmp_path):
    assert model_run(tmp_path, documents=80, seed=1, first_round=1, reconciler=False)[DIFFERENT]
