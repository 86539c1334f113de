"""`python -m benchmarks.chaos` exits with 0 if the run is exact and its control is not."""

import signal
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks.chaos.cluster import NODES, Cluster
from benchmarks.chaos.faults import Outcome, Run, schedule


@click.command(context_settings={"show_default": True})
@click.option("--seed", type=click.IntRange(0), default=0, help="Decides the rows and the faults.")
@click.option("--faults", type=click.IntRange(1), default=50)
@click.option(
    "--control-faults",
    type=click.IntRange(0),
    default=10,
    help="Then repeat this many of the faults of workers with transactions off, which must fail.",
)
@click.option("--model", default="committee")
@click.option("--logs", type=click.Path(file_okay=False, path_type=Path), default="out/chaos")
def main(seed: int, faults: int, control_faults: int, model: str, logs: Path) -> None:
    """Inflict faults on workers and three brokers, and compare the output with `evaluate`."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    (logs := logs.absolute()).mkdir(parents=True, exist_ok=True)
    planned = schedule(seed, faults)
    with TemporaryDirectory(prefix="driftline-chaos-") as data, Cluster(Path(data)) as cluster:
        cluster.start(NODES)
        _show(outcome := Run(cluster, logs, seed, model).inflict(planned, click.echo))
        if not outcome.passed:
            raise SystemExit(f"FAILED. The workers' logs are in {logs}.")
        if control := [f for f in planned if f[0].endswith("_worker")][:control_faults]:
            click.echo("With transactions off:")
            run = Run(cluster, logs, seed, model, transactions=False)
            _show(outcome := run.inflict(control, click.echo))
            if outcome.passed:
                raise SystemExit("FAILED: the check passed without transactions, too.")
    click.echo("PASSED")


def _show(outcome: Outcome) -> None:
    click.echo(f"{outcome.inflicted.total()} faults: {dict(outcome.inflicted)}")
    for kind, counts in outcome.verdict.items():
        click.echo(f"{kind}: {', '.join(f'{n:,} {name}' for name, n in counts.items())}")
    if outcome.breakdown:
        click.echo(f"The run ended early. {outcome.breakdown}")


if __name__ == "__main__":
    main()
