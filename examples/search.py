"""Find the sentences of some text files that are nearest in meaning to a question.

    pip install ".[torch]" transformers
    python examples/search.py "Can a bad index crash my program?" README.md docs/*.md

The model is MiniLM, unmodified, from transformers. The only trace of lazyt is the name of the back end.
"""

import argparse
import re
from pathlib import Path

import torch
import transformers

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
BATCH = 32
MAX_TOKENS = 256  # as in its training


def sentences_of(text: str) -> list[str]:
    """A sentence ends at its stop, at an empty line, or where an item of a list or a table's row starts."""
    pieces = re.split(r"(?<=[.!?])\s+|\n\s*\n|\n(?=\s*[-*|] )", text)
    return [" ".join(words) for words in map(str.split, pieces) if len(words) > 2]


def embed(texts: list[str]) -> torch.Tensor:
    """A vector of length 1 for each text."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    model = transformers.AutoModel.from_pretrained(MODEL)

    @torch.compile(backend="lazyt", dynamic=True)  # each batch has another length
    def pooled(tokens: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        states = model(tokens, mask).last_hidden_state
        return torch.nn.functional.normalize((states * mask[..., None]).sum(1))

    vectors = torch.empty(len(texts), model.config.hidden_size)
    by_length = torch.tensor([len(text) for text in texts]).argsort()  # so that a batch needs little padding
    for batch in by_length.tensor_split(-(-len(texts) // BATCH)):
        chosen = [texts[number] for number in batch]
        inputs = tokenizer(chosen, padding=True, truncation=True, max_length=MAX_TOKENS, return_tensors="pt")
        with torch.no_grad():
            vectors[batch] = pooled(inputs.input_ids, inputs.attention_mask)
    return vectors


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("question")
    parser.add_argument("files", nargs="+", type=Path, help="text in UTF-8")
    parser.add_argument("--top", type=int, default=5, help="sentences to print (default: %(default)s)")
    arguments = parser.parse_args(argv)
    if arguments.top < 1:
        parser.error("--top must be at least 1")
    found: dict[str, Path] = {}
    for path in arguments.files:
        try:
            found |= dict.fromkeys(sentences_of(path.read_text("utf-8")), path)
        except (OSError, UnicodeError) as error:
            parser.error(f"cannot read {path}: {error}")
    if not found:
        parser.error("the files hold no sentence of three words or more")

    transformers.logging.disable_progress_bar()
    sentences = list(found)
    vectors = embed([arguments.question, *sentences])
    scores, numbers = (vectors[1:] @ vectors[0]).topk(min(arguments.top, len(sentences)))
    for score, number in zip(scores.tolist(), numbers.tolist(), strict=True):
        print(f"{score:.2f}  {found[sentences[number]]}: {sentences[number]}")


if __name__ == "__main__":
    main()
