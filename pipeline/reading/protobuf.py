"""Turns Protobuf messages into records of plain values."""

from collections.abc import Callable, Sequence
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from operator import itemgetter
from typing import Any
from zoneinfo import ZoneInfo

from google.protobuf.descriptor import Descriptor, FieldDescriptor, FileDescriptor
from google.protobuf.message import DecodeError, Message
from google.protobuf.message_factory import GetMessageClass

from driftline.errors import RejectedError
from driftline.reading.logical_types import EPOCH, Converter, decimal, or_missing

Record = dict[str, Any]
WRAPPERS = ("Double", "Float", "Int64", "UInt64", "Int32", "UInt32", "Bool", "String", "Bytes")


class ProtobufReader:
    """Reads the messages of one .proto file."""

    def __init__(self, file: FileDescriptor, title: str) -> None:
        self._file, self._title = file, title
        self._classes: dict[Sequence[int], type[Message]] = {}
        self._plans: dict[Descriptor, list[tuple[str, bool, Converter | None]]] = {}

    def read(self, indexes: tuple[int, ...], body: bytes) -> Record:
        """`indexes` are the places of the message's type, and of those that it is declared in."""
        if indexes not in self._classes:
            self._classes[indexes] = GetMessageClass(self._type_at(indexes))
        try:
            return self._record(self._classes[indexes].FromString(body))
        except (DecodeError, RecursionError, UnicodeDecodeError):
            raise RejectedError(f"The value is cut short or does not fit {self._title}.") from None

    def _type_at(self, indexes: Sequence[int]) -> Descriptor:
        types = list(self._file.message_types_by_name.values())
        for index in indexes:
            if not 0 <= index < len(types):
                raise RejectedError(f"There is no message with the index {index} in {self._title}.")
            types = (found := types[index]).nested_types
        return found

    def _record(self, message: Message) -> Record:
        """A field that cannot be unset has its default when it is not on the wire."""
        if (plan := self._plans.get(type := message.DESCRIPTOR)) is None:
            plan = [(f.name, f.has_presence, self._field_reader(f)) for f in type.fields]
            self._plans[type] = plan
        record: Record = {}
        for name, may_be_unset, read in plan:
            if may_be_unset and not message.HasField(name):
                record[name] = None
            else:
                record[name] = read(getattr(message, name)) if read else getattr(message, name)
        return record

    def _field_reader(self, field: FieldDescriptor) -> Converter | None:
        if field.message_type and field.message_type.GetOptions().map_entry:
            read = self._item_reader(field.message_type.fields_by_name["value"]) or _same
            # A map's order differs from one process to the next.
            return lambda entries: {key: read(entries[key]) for key in sorted(entries)}
        if field.is_repeated:
            read = self._item_reader(field) or _same
            return lambda items: list(map(read, items))
        return self._item_reader(field)

    def _item_reader(self, field: FieldDescriptor) -> Converter | None:
        if field.enum_type:
            names = {value.number: value.name for value in reversed(field.enum_type.values)}
            return lambda number: names.get(number) or f"UNKNOWN_{number}"
        if not field.message_type:
            return None
        convert = or_missing(WELL_KNOWN.get(field.message_type.full_name, _same))
        return lambda message: convert(self._record(message))


def _same(value: Any) -> Any:
    return value


def _duration(parts: Record) -> timedelta:
    return timedelta(seconds=parts["seconds"], microseconds=parts["nanos"] // 1000)


def _time(parts: Record) -> time:
    return time(parts["hours"], parts["minutes"], parts["seconds"], parts["nanos"] // 1000)


def _date(parts: Record) -> date:
    return date(parts["year"], parts["month"], parts["day"])


def _date_time(parts: Record) -> datetime:
    offset, zone = parts["utc_offset"], parts["time_zone"] and ZoneInfo(parts["time_zone"]["id"])
    return datetime.combine(
        _date(parts), _time(parts), zone if offset is None else timezone(offset)
    )


def _money(parts: Record) -> Record:
    amount = parts["units"] + Decimal(parts["nanos"]).scaleb(-9)
    return {"amount": amount, "currency_code": parts["currency_code"]}


def _decimal(parts: Record) -> Decimal | None:
    return number if (number := Decimal(parts["value"])).is_finite() else None


def _json_value(kinds: Record) -> Any:
    given = [value for kind, value in kinds.items() if kind != "null_value" and value is not None]
    return given[0] if given else None


WELL_KNOWN: dict[str, Callable[[Record], Any]] = {
    **{f"google.protobuf.{kind}Value": itemgetter("value") for kind in WRAPPERS},
    "google.protobuf.Timestamp": lambda parts: EPOCH + _duration(parts),
    "google.protobuf.Duration": _duration,
    "google.protobuf.Struct": itemgetter("fields"),
    "google.protobuf.ListValue": itemgetter("values"),
    "google.protobuf.Value": _json_value,
    "google.protobuf.Any": itemgetter("type_url"),
    "google.type.Date": _date,
    "google.type.TimeOfDay": _time,
    "google.type.DateTime": _date_time,
    "google.type.Money": _money,
    "google.type.Decimal": _decimal,
    "confluent.type.Decimal": lambda parts: decimal(parts["value"] or b"\0", parts["scale"]),
}
