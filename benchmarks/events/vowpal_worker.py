# /// script
# requires-python = "==3.14.*"
# dependencies = ["vowpalwabbit==9.11.*"]
# ///
"""Vowpal Wabbit, in an environment of its own, since it has no build for Python 3.15.

Arguments: the labels' delay in rows, then Vowpal Wabbit's own. It reads labelled examples in its
text format, and prints a line of JSON with each one's prediction.
"""

import json
import sys
from collections import deque

from vowpalwabbit import Workspace


def main(delay: str, *arguments: str) -> None:
    model, waiting = Workspace(arg_list=["--quiet", *arguments]), deque[str]()
    for line in map(str.strip, sys.stdin):
        print(json.dumps(model.predict(line[line.index("|") :])))
        waiting.append(line)
        if len(waiting) > int(delay):
            model.learn(waiting.popleft())


if __name__ == "__main__":
    main(*sys.argv[1:])
