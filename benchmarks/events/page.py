"""The event tables' part of docs/accuracy.md."""

from collections.abc import Iterator
from statistics import fmean

from benchmarks.events.skill import OURS, PEERS
from benchmarks.events.tables import PUBLIC, EventTable
from benchmarks.jobs import Cache, Job
from benchmarks.markdown import NOT_RUN, figure, prose, table, title

METHOD = """
- **Skill** is the percentage of the best constant's loss that a learner removes, so below 0 is
  worse than guessing. The loss is log loss with chances of at least 1e-6, or squared error.
- Each label comes `delay` rows late. Those first rows, and a fifth of the rest, are not scored.
- The committee runs through `driftline.evaluate`, and is told only the task and the delay.
- LightGBM is refitted 16 times on all labels so far, with early stopping to choose its size. It
  gets numbers, categories, the hour and the weekday, and no text.
- LightGBM with our features is refitted in the same way, on the [histories and the sparse models'
  outputs](features.md) that Driftline derived as each row came. It stands for a feature store
  that is always fresh, with a model that is trained in batches.
- Vowpal Wabbit 9.11 gets words too, and learns each label as it comes. Its figure is the better of
  two learning rates, chosen afterwards for each table.
- The lead is over the best peer of that table, and is given only once all of them have run.
"""


def blocks(tables: list[EventTable], cache: Cache) -> Iterator[str]:
    yield "## Events"
    yield "Tables with ids, text, times and late labels."
    yield METHOD.strip()
    tuned_on = [each for each in tables if each.name in PUBLIC]
    if tuned_on:
        yield "### Public tables, which the defaults were tuned on"
        yield _skills(tuned_on, cache)
        yield table(["table", "label", "credit"], ([t.name, t.label, t.credit] for t in tuned_on))
    if missing := [name for name in PUBLIC if name not in {each.name for each in tuned_on}]:
        yield prose(f"These public tables were not found: {', '.join(missing)}.")
    others = [each for each in tables if each.name not in PUBLIC]
    yield "### Tables that nothing was tuned on"
    generated = "; ".join(f"{each.name}, {each.label}" for each in others if not each.file)
    yield prose(
        f"""The benchmark [simulates](../benchmarks/events/generated.py) these, so they are tidier
        than real events. Their labels are: {generated}."""
    )
    yield _skills(others, cache)


def _skills(tables: list[EventTable], cache: Cache) -> str:
    learners, rows, measured = (OURS, *PEERS), [], []
    for each in tables:
        runs = [cache.results(Job(each, learner)) for learner in learners]
        own, *peers = skills = [[result.scores["skill"] for result in its] for its in runs]
        best = max(peers, key=fmean) if all(peers) else []
        measured.append([*skills, best])
        length = next((f"{its[0].rows:,}" for its in runs if its), "")
        cells = [figure(values, ".1f") for values in measured[-1]]
        rows.append([each.name, length, f"{each.delay:,}", *cells, _lead(own, best)])
    # A mean over only some of the tables would mislead.
    means = [[fmean(map(fmean, its))] if all(its) else [] for its in zip(*measured, strict=True)]
    rows.append(["mean", "", "", *(figure(m, ".1f") for m in means), _lead(means[0], means[-1])])
    return table(["table", "rows", "delay", *map(title, learners), "best peer", "lead"], rows)


def _lead(own: list[float], best: list[float]) -> str:
    return f"{100 * (fmean(own) - fmean(best)):+.1f}" if own and best else NOT_RUN
