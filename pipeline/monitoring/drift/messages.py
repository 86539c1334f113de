"""What an alarm says to the person on call."""

from typing import NamedTuple

DESCRIBED = 3
"""How many columns a message describes. The alarm's `features` lists them all."""


class Change(NamedTuple):
    column: str
    measure: str
    """average, spread, missing, share or group."""
    category: str | None
    before: float
    after: float
    rows: int


class Errors(NamedTuple):
    before: float
    after: float
    evidence: float


def inputs_message(changes: list[Change]) -> str:
    parts = [_describe(change) for change in changes[:DESCRIBED]]
    if len(changes) > DESCRIBED:
        parts.append(f"and {len(changes) - DESCRIBED} more")
    return f"The inputs moved in about the last {changes[0].rows:,} rows: {'; '.join(parts)}."


def concept_message(
    labels: int,
    reference: Errors,
    learner: Errors,
    bias: float | None,
    effects: dict[str, bool | None],
) -> str:
    """`bias` is how far numeric labels lie above the old rule. It is None for classes."""
    classes = bias is None
    measure = "error rate" if classes else "average error"
    sentences = [f"About the last {labels:,} labels no longer follow the rule that was learned."]
    if reference.evidence > 2:
        moved = _from_to(reference.before, reference.after, classes)
        sentences.append(f"The {measure} of a simple fit to the earlier labels {moved}.")
    if learner.evidence:
        moved = _from_to(learner.before, learner.after, classes)
        sentences.append(f"The model's {measure} {moved}.")
    if classes and all(errors.after <= errors.before for errors in (reference, learner)):
        sentences.append("The errors have shifted from some classes to others.")
    if bias is not None and abs(bias) > reference.after / 3:
        side = "above" if bias > 0 else "below"
        sentences.append(f"Labels are {abs(bias):.3g} {side} the earlier fit on average.")
    if effects:
        notes = {None: "", True: " (more positive)", False: " (more negative)"}
        named = [f"{name!r}{notes[upwards]}" for name, upwards in effects.items()]
        more = f" and {len(named) - DESCRIBED} more" if len(named) > DESCRIBED else ""
        sentences.append(f"The effect of {', '.join(named[:DESCRIBED])}{more} has changed.")
    return " ".join(sentences)


def _describe(change: Change) -> str:
    column = repr(change.column)
    value = "one of its rarer values" if change.category is None else repr(change.category)
    subject = {
        "average": f"the average of {column}",
        "spread": f"the typical distance of {column} from its median",
        "missing": f"the share of rows without {column}",
        "share": f"the share of rows where {column} is {value}",
        "group": f"the share of rows where {column} is in one group of its values",
    }[change.measure]
    shares = change.measure in ("missing", "share", "group")
    return f"{subject} {_from_to(change.before, change.after, shares)}"


def _from_to(before: float, after: float, shares: bool) -> str:
    verb = "rose" if after > before else "fell" if after < before else "went"
    if shares:
        return f"{verb} from {before:.1%} to {after:.1%}"
    # Enough digits for the two to differ clearly, as 1013.2 and 1014.1 do.
    size, gap = max(abs(before), abs(after)), abs(after - before)
    digits = next((d for d in range(3, 15) if gap * 10 ** (d - 2) >= size), 15) if gap else 3
    digits = max(digits, len(f"{size:.0f}")) if size < 1e15 else digits
    return f"{verb} from {before:,.{digits}g} to {after:,.{digits}g}"
