"""What ten times the text costs, for reports joined into one and for odd texts.

    python -m benchmarks.long_text CORPUS

The long text is ten short ones joined, and is compared with their mean, so both sides hold the same words. Each is
coded by a new coder, as one that knows the phrases is faster.
"""

import argparse
import re
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import get_args

from benchmarks.corpus import read_corpus
from codalta.coder import Coder
from codalta.codes import MAX_TEXT_LENGTH, Method

_PARTS = 10
_SHAPES: dict[str, Callable[[str], str]] = {
    "reports": str,
    "no punctuation": lambda text: re.sub(r"\W+", " ", text),
    "a list of diagnoses": lambda text: "Juicio clínico:\n" + re.sub(r"[.,]\s+", "\n- ", text),
    "one phrase repeated": lambda text: "Presenta fiebre y anemia. " * (len(text) // 26),
}


def seconds(method: Method, texts: Sequence[str]) -> float:
    coder = Coder.load(method=method)
    coder.code("Juicio clínico: neumonía. Se realiza broncoscopia.")
    started = time.perf_counter()
    for text in texts:
        coder.code(text)
    return (time.perf_counter() - started) / len(texts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--characters", type=int, default=MAX_TEXT_LENGTH * 9 // 10, help="of the long text")
    parser.add_argument("--method", choices=get_args(Method), default="fused")
    arguments = parser.parse_args()
    text = "\n\n".join(read_corpus(arguments.corpus))[: arguments.characters]
    size = len(text) // _PARTS
    for name, shape in _SHAPES.items():
        parts = [shape(text[start : start + size]) for start in range(0, size * _PARTS, size)]
        # Untimed, or whichever side came first would pay for what the process remembers of single words and codes.
        seconds("lexicon", parts)
        long, short = seconds(arguments.method, ["\n".join(parts)]), seconds(arguments.method, parts)
        print(f"{name:<20} {size:,} characters {short:.2f} s; ten times that {long:.2f} s; ratio {long / short:.1f}")


if __name__ == "__main__":
    main()
