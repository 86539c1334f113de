"""Reads one column's cells in row order, each in the light of those before it."""

import re
from dataclasses import dataclass, fields
from operator import attrgetter
from typing import Self

from driftline.reading.counted_dates import DAYS, DIGITS, PER_SECOND, counted_date, likely_unit
from driftline.reading.dates import is_iso
from driftline.reading.flatten import text as exact_text
from driftline.reading.forms import DATE, NUMBER, SECONDS, Form, form_of
from driftline.reading.kinds import CATEGORICAL, NUMERIC, TEXT
from driftline.reading.words import MISSING, MISSING_NUMBER, spelling_key
from driftline.records import Value
from driftline.storage.fields import stored

FORMER_NAMES, FORMER_NUMBERS, FORMER_MIX = "former names", "former numbers", "former mix"
"""The kinds of columns that got their slots in a state of format 1, and go on as they were."""
VERBATIM = (CATEGORICAL, TEXT, FORMER_NAMES)
SPELLINGS_PER_COLUMN, LONGEST_SPELLING = 256, 64
CAPITALS = re.compile("[A-Z]{2,4}")
ANY_WIDTH = -1
CODE_WEIGHT, NAMES_FROM, MOST_LEAD = 5, 20, 50
DATES_FROM, MOST_DATE_LEAD = 3, 20


@dataclass(slots=True)
class ColumnReader:
    told: str = stored("told", "")
    """The kind that a setting or a source gave. It overrules every guess."""
    date_order: str = stored("date_order", "")
    """The setting, which overrules `convention`."""
    announced: str = stored("announced", "")
    """What later stages know of `told`. They run behind, so a change waits for the next review."""
    hint: str = stored("hint", "")
    """Whether its name suggests a date or a time, until its values have shown otherwise."""
    cells: int = stored("cells", 0)
    """How many it has had to judge."""
    lead: int = stored("lead", 0)
    """How far words and codes are ahead of numbers and dates, of late."""
    is_names: bool = stored("is_names", False)
    """From when `lead` reaches NAMES_FROM until it is back at 0. Whole numbers are then names."""
    width: int = stored("width", 0)
    """Of the latest code. While there is a lead, other numbers of as many digits are codes too."""
    date_lead: int = stored("date_lead", 0)
    """How far numbers that could be dates are ahead of those that could not."""
    unit: str = stored("unit", "")
    """Of its numbers, such as kg or $."""
    date_unit: str = stored("date_unit", DIGITS)
    convention: str = stored("convention", "")
    """The decimal mark, or the order of day and month, that its cells have shown."""
    form: str = stored("form", "")
    """Of its latest cell that was no word."""
    last_word: str = stored("last_word", "")
    spellings: dict[str, int] = stored("spellings", dict)
    """Its first words: 0 for each that is spelt as usual, and else how often it has come."""
    usual: dict[str, str] = stored("usual", dict)
    """The first spelling of each of those, by its `spelling_key`."""
    respelt: int = stored("respelt", 0)
    unreadable: int = stored("unreadable", 0)
    """Words among numbers or dates, and dates whose order of day and month is not yet known."""

    def checked(self) -> Self:
        """Raises ValueError if it was loaded from a spoiled file."""
        blank = ColumnReader()
        if not (
            all(type(getattr(self, f.name)) is type(getattr(blank, f.name)) for f in fields(self))
            and self.date_unit in (DAYS, DIGITS, *PER_SECOND)
            and all(type(count) is int for count in self.spellings.values())
            and all(word in self.spellings for word in self.usual.values())
        ):
            raise ValueError("what it knows of a column's values is damaged")
        return self

    def copy(self) -> Self:
        """Scoring makes one for each cell, so this does without the slow `dataclasses.replace`."""
        twin = type(self)(*_all_fields(self))
        twin.spellings, twin.usual = self.spellings.copy(), self.usual.copy()
        return twin

    def minds_numbers(self) -> bool:
        """If not, a number stays as it is and teaches nothing, unless it is like 20240131."""
        if self.told:
            return self.told in VERBATIM
        return bool(self.lead or self.date_lead or self.hint)

    def is_usual(self, text: str) -> bool:
        """Whether it is one of a settled column's words or dates, which stay as they are."""
        if self.lead == MOST_LEAD:
            is_usual = self.spellings.get(text) == 0 and not self.told
        else:
            is_usual = self.form == DATE and not (self.lead or self.told) and is_iso(text)
        self.cells += is_usual
        return is_usual

    def read_number(self, number: float) -> Value:
        if self.told:
            return exact_text(number) if self.told in VERBATIM else number
        if self.lead and number % 1 == 0:
            name = str(int(number))
            if self.width in (ANY_WIDTH, len(name)):
                return name
            self._against_names()
            if self.is_names:
                return name
        elif self.lead:
            self._against_names()
        return self._maybe_date(number)

    def read_text(self, text: str, has_room: bool) -> Value:
        """Of text that is no plain number. `has_room` says if it may remember another spelling."""
        self.cells += 1
        if self.told in VERBATIM:
            return text if text or self.told == FORMER_NAMES else None
        if text.isdigit() and text.isascii():
            return self._code(text)
        form = None if self.is_names or text in self.spellings else form_of(text)
        if form and form.kind == DATE and self.form == SECONDS:  # Among times, 10.11.12 is one.
            form = form_of(text.replace(".", ":")) or form
        if form and form.unit in ("", self.unit or form.unit):
            return self._measure(form)
        return text if self.told == FORMER_MIX else self._word(text, has_room)

    def kind(self) -> str:
        """What most of its recent values are: "number", "date", "name" or "text"."""
        if self.told:
            return {CATEGORICAL: "name", FORMER_NAMES: "name", TEXT: TEXT}.get(self.told, "number")
        if self.is_names or (self.lead and (self.width or not self.form)):
            return "name"
        return "date" if self.form == DATE or self.date_lead >= DATES_FROM else "number"

    def read_as(self) -> str:
        """How, in a few words, where the kind does not say it all."""
        if self.told:
            return f"set as {self.told}" if self.told in (CATEGORICAL, TEXT, NUMERIC) else ""
        if (kind := self.kind()) == "name":
            return {0: "", ANY_WIDTH: "an id"}.get(self.width, "codes")
        if self.date_lead >= DATES_FROM:
            return self.date_unit + " since 1970" * (self.date_unit in PER_SECOND)
        if kind == "date":
            return self.convention and (self.date_order or self.convention)
        return f"in {self.unit}" if self.unit else "" if self.form == NUMBER else self.form

    def _against_names(self) -> None:
        if not self.form:
            self.form, self.unreadable = NUMBER, self.unreadable + bool(self.last_word)
        self.lead -= 1
        if not self.lead:
            self.is_names, self.width = False, 0

    def _for_names(self, weight: int) -> None:
        self.lead = min(self.lead + weight, MOST_LEAD)
        self.is_names = self.is_names or self.lead >= NAMES_FROM

    def _maybe_date(self, number: float) -> Value:
        """A few numbers that could be dates make the column's others dates too."""
        if self.width and self.lead:
            return number
        were_dates = self.date_lead >= DATES_FROM
        if unit := likely_unit(number, self.hint):
            self.date_lead = min(self.date_lead + 1, MOST_DATE_LEAD)
        elif self.hint and number in (0, -1):  # As systems write "never".
            return None if were_dates else number
        elif self.date_lead or self.hint:
            self.date_lead = max(self.date_lead - 1, -MOST_DATE_LEAD if self.hint else 0)
            if self.date_lead == -MOST_DATE_LEAD:
                self.hint, self.date_lead = "", 0
        if self.date_lead < DATES_FROM:
            return number
        self.cells, self.date_unit = self.cells + 1, unit or self.date_unit
        if (date := counted_date(number, self.date_unit)) is None:
            self.unreadable += 1
        return date

    def _code(self, digits: str) -> Value:
        """Digits that a float would not keep: 02134, or too many."""
        is_count = self.hint and likely_unit(float(digits), self.hint) not in ("", DAYS)
        if self.told or (is_count and digits[0] != "0"):
            return self.read_number(float(digits))
        self.width = ANY_WIDTH if self.width == ANY_WIDTH else len(digits)
        self._for_names(CODE_WEIGHT)
        return digits

    def _measure(self, form: Form) -> Value:
        """A number, a date or a duration, which may have two readings."""
        if self.lead:
            self._against_names()
        self.form, self.unit = form.kind, form.unit or self.unit
        if len(form.readings) == 1:
            (self.convention,) = form.readings
        value = form.readings.get(self.convention, form.value)
        if self.date_order and form.kind == DATE and form.readings:
            value = form.readings.get(self.date_order)
        if value is None or (self.told == NUMERIC and form.kind == DATE):
            self.unreadable += 1
            return None
        return value

    def _word(self, word: str, has_room: bool) -> Value:
        is_short = len(word) <= LONGEST_SPELLING
        if is_short and word.lower() in MISSING_NUMBER and not self._has_value(word):
            return None
        if self.told or (self.form and not self.is_names):
            self.unreadable += 1
        if self.told:
            return None if self.told == NUMERIC else word
        usual = self._respell(word, has_room) if is_short else word
        # One word that stands for "unknown" says little, however often it comes.
        if self.lead < MOST_LEAD and (usual[:LONGEST_SPELLING] != self.last_word or not self.lead):
            self.last_word = usual[:LONGEST_SPELLING]
            self._for_names(1)
        return usual

    def _respell(self, word: str, has_room: bool) -> str:
        """The first spelling, of those that differ in case or by a last full stop."""
        spellings, usual = self.spellings, self.usual.get(key := spelling_key(word), word)
        if word in spellings or (has_room and len(spellings) < SPELLINGS_PER_COLUMN):
            spellings[word] = spellings.get(word, 0) + (usual != word)
            self.usual[key] = usual
        # A short one that is itself common stays as it is: Aa and aa may be two things.
        if usual == word or (len(key) <= 2 and spellings.get(word, 0) >= max(3, self.cells / 50)):
            return word
        self.respelt += 1
        return usual

    def _has_value(self, marker: str) -> bool:
        """NA among codes is Namibia, and a dental plan of `none` is not an unknown one."""
        if self.told or self.kind() != "name" or not self.last_word:
            return False
        if marker == "NA":
            return bool(CAPITALS.fullmatch(self.last_word))
        return marker.lower() not in MISSING


_all_fields = attrgetter(*(field.name for field in fields(ColumnReader)))
