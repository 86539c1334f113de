"""Run the experiments of the AOIL and ILSTM papers, and write docs/reproduction.md."""

import os
import sys
from pathlib import Path

from benchmarks import markdown, runner
from benchmarks.jobs import Cache
from benchmarks.reproduce.page import blocks
from benchmarks.reproduce.plan import QUICK_ROWS, Plan
from benchmarks.scoring import HEAD


def main(arguments: list[str] | None = None) -> int:
    parser = runner.parser(__doc__, seeds=3)
    parser.add_argument(
        "--data",
        type=runner.folder,
        default=os.environ.get("DRIFTLINE_DATA_DIR") or None,
        metavar="FOLDER",
        help="use this folder's files and download nothing; default: $DRIFTLINE_DATA_DIR",
    )
    parser.add_argument(
        "--quick",
        action="store_true",
        help=f"one seed on the first {QUICK_ROWS} rows; the page goes to the cache's folder",
    )
    parser.add_argument(
        "--whole", action="store_true", help=f"do not stop AOIL's ablations at row {HEAD}"
    )
    options = parser.parse_args(arguments)
    plan = Plan.of(options.data, options.quick, options.whole)
    cache = Cache(options.cache, 1 if options.quick else options.seeds)
    failed = runner.run(plan.stages(), cache, options)
    page = options.page or (options.cache if options.quick else Path("docs")) / "reproduction.md"
    markdown.write(page, blocks(plan, cache, page.parent / "figures"))
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
