"""Run the committee and its peers on streams and event tables, and write docs/accuracy.md."""

import sys
from pathlib import Path

from benchmarks import markdown, runner
from benchmarks.accuracy.page import blocks
from benchmarks.accuracy.plan import Plan
from benchmarks.jobs import Cache


def main(arguments: list[str] | None = None) -> int:
    parser = runner.parser(__doc__, seeds=1)
    parser.add_argument(
        "folder", type=runner.folder, help="of the streams, or of streams/ and events/"
    )
    parser.add_argument("--events", type=runner.folder, help="the folder of the event tables")
    options = parser.parse_args(arguments)
    plan, cache = Plan.of(options.folder, options.events), Cache(options.cache, options.seeds)
    if not any(job.data.file for stage in plan.stages() for job in stage):
        parser.error(f"{options.folder} holds no data file")
    failed = runner.run(plan.stages(), cache, options)
    markdown.write(options.page or Path("docs/accuracy.md"), blocks(plan, cache))
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
