import json

import pytest

from codalta.errors import InputError
from codalta.pack import SHIPPED, Pack, check_destination


@pytest.fixture(scope="module")
def shipped():
    return Pack.load()


@pytest.fixture
def folder(shipped, tmp_path):
    Pack(manifest=shipped.manifest, lexical=shipped.lexical).save(tmp_path / "pack")
    return tmp_path / "pack"


def edit_manifest(folder, **fields):
    path = folder / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text("utf-8")) | fields))


def test_the_shipped_pack_is_small_and_credits_its_data(shipped):
    assert sum(path.stat().st_size for path in SHIPPED.rglob("*")) <= 50_000_000
    assert any("CodiEsp" in credit for credit in shipped.manifest.credits)


def test_a_pack_comes_back_as_saved_and_is_named_by_its_content(shipped, folder):
    pack = Pack.load(folder)
    assert pack.lexical == shipped.lexical
    assert pack.save(folder).id == pack.id != shipped.id


def test_a_damaged_pack_is_refused(folder):
    (folder / "lexical/model.json.gz").write_bytes(b"other")
    with pytest.raises(InputError, match="does not match its hash"):
        Pack.load(folder)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"format_version": 2}, "has format 2"),
        ({"files": {"../other": "0"}}, "outside the pack"),
        ({"files": {"lexical/absent": "0"}}, "incomplete"),
        ({"credits": 3}, "not a pack's manifest"),
    ],
)
def test_a_bad_manifest_is_refused(folder, fields, message):
    edit_manifest(folder, **fields)
    with pytest.raises(InputError, match=message):
        Pack.load(folder)


def test_a_place_that_cannot_hold_a_pack_is_refused_before_training(folder):
    with pytest.raises(InputError, match="cannot be created"):
        check_destination(folder / "manifest.json" / "pack")


def test_saving_never_removes_other_files(folder):
    (folder / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="something other than a pack"):
        Pack.load(folder).save(folder)
    assert (folder / "notes.txt").read_text() == "mine"


def test_without_its_network_a_pack_keeps_its_name_and_lexicon(shipped):
    light = Pack.load(network=False)
    assert (light.id, light.lexical.lexicon) == (shipped.id, shipped.lexical.lexicon)
    assert (light.neural, light.fusion, light.keyphrases) == (None, None, None)
