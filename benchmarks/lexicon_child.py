"""The lexicon profile of whichever checkout PYTHONPATH names, for `benchmarks.lexicon`.

It codes each line's JSON list of texts, and answers with the CPU seconds that they took.
"""

import json
import sys
import time

from codalta.coder import Coder

if __name__ == "__main__":
    coder = Coder.load(method="lexicon")
    for texts in map(json.loads, sys.stdin):
        started = time.process_time()
        for text in texts:
            coder.code(text)
        print(time.process_time() - started, flush=True)
