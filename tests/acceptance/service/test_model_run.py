from tests.model.run import DIFFERENT, model_run


def test_every_record_ends_as_the_model_says(tmp_path):
    totals = model_run(tmp_path, documents=240, seed=1)
    assert not totals[DIFFERENT]
    # Holding everything would be no way to pass.
    assert totals["exact"] > 200


def test_the_run_fails_without_the_receipts(tmp_path):
    assert model_run(tmp_path, documents=40, seed=1, receipts=False)[DIFFERENT]


def test_the_run_fails_without_the_reconciler(tmp_path):
    assert model_run(tmp_path, documents=160, seed=1, reconciler=False)[DIFFERENT]
