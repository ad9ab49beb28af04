import pytest
import torch
import transformers

import search
from engine import counting

TEXT = """Whisk the eggs with sugar until they are pale. The train to Leeds leaves
from platform four!

- A kitten was asleep on the sofa
- Interest rates rose again in March, for the third time in a year
"""


def test_sentences_end_at_stops_paragraphs_and_items():
    assert [each.split()[-1] for each in search.sentences_of(TEXT)] == ["pale.", "four!", "sofa", "year"]


def test_the_nearest_sentence_comes_first_and_vectors_are_eagers(tmp_path, capsys, monkeypatch):
    (tmp_path / "notes.txt").write_text(TEXT)
    calls, embed = [], search.embed
    monkeypatch.setattr(search, "BATCH", 3)
    monkeypatch.setattr(search, "embed", lambda texts: calls.append((texts, embed(texts))) or calls[0][1])
    with counting() as grown:
        search.main(["Where is the cat?", str(tmp_path / "notes.txt"), "--top", "2"])
    lines = capsys.readouterr().out.splitlines()
    assert (len(lines), "kitten" in lines[0], grown.kernels_launched > 0) == (2, True, True)

    [(texts, vectors)] = calls
    tokenizer = transformers.AutoTokenizer.from_pretrained(search.MODEL)
    model = transformers.AutoModel.from_pretrained(search.MODEL)
    means = torch.cat([model(**tokenizer(text, return_tensors="pt"))[0].mean(1) for text in texts])
    torch.testing.assert_close(vectors, torch.nn.functional.normalize(means), rtol=0, atol=1e-5)


@pytest.mark.parametrize(("content", "message"), [(b"\xff", "cannot read"), (b"Hi.", "no sentence")])
def test_bad_files(content, message, tmp_path, capsys):
    (tmp_path / "notes").write_bytes(content)
    with pytest.raises(SystemExit):
        search.main(["Why?", str(tmp_path / "notes")])
    assert message in capsys.readouterr().err
