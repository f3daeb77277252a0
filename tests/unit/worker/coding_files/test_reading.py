"""Files are read on several cores."""

import threading

from codalta_worker.coding_files import reading
from codalta_worker.settings import Settings


def test_a_slow_file_is_read_beside_the_next_and_keeps_its_place(tmp_path, monkeypatch):
    texts = {"a.txt": "Lento.", "b.txt": "Anemia.", "c.txt": " ", "d.pdf": "%PDF-1.4 roto", "e.txt": "Asma."}
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    extract, overtaken = reading.extract_text, threading.Event()

    def slowly(content, seconds):
        if content[0].data == b"Lento.":
            assert overtaken.wait(60)
        overtaken.set()
        return extract(content, seconds)

    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    monkeypatch.setattr(reading, "extract_text", slowly)
    read = reading.read_paths([tmp_path], Settings.model_construct(data_dir=tmp_path))
    assert [one.name if isinstance(one, reading.FileReport) else one.failure for one in read] == [
        "a",
        "b",
        True,
        True,
        "e",
    ]
