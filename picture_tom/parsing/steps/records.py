"""JSON schemas and parsers for the story records that `picture_tracked` requests from the model."""

import re
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from picture_tom.parsing.answers.stop_words import extract_content_words
from picture_tom.parsing.lenient_json import parse_json

Schema = dict[str, Any]

_COMMON_FIELD_COUNTS = {"enters": 1, "leaves": 0, "moves": 2, "is": 1, "tells": 3, "other": 0, "unsupported": 0}
_BASIC_FIELD_COUNTS = _COMMON_FIELD_COUNTS | {"notices": 1, "misses": 1}
_MENTAL_FIELD_COUNTS = _COMMON_FIELD_COUNTS | {"spies": 0, "distracted": 0, "doubts": 0, "forgets": 1}
_FIELD_COUNTS = _BASIC_FIELD_COUNTS | _MENTAL_FIELD_COUNTS
"""The number of fields that follow each verb. After its listeners, `tells` may have more: "Bo|thinks"."""
_SYNONYMS = {
    word: verb
    for verb, words in {
        "enters": "entered arrives arrived returns returned re-enters reenters joins",
        "leaves": "left exits exited departs departed",
        "moves": "moved puts put places placed hides hid",
    }.items()
    for word in words.split()
}
_MAX_LIST_ITEMS = 12
"""Without this limit on changes and absences, a model that repeats itself generates until `max_tokens`."""
_FIELD = r'[^"|;{}\\\n]+'
_DELIMITER = re.compile(r'["|;{}\\]')
_TEXT_SCHEMA = {"type": "string", "maxLength": 120}
_RECORD_TEXT = re.compile(r'[^\n;"{}]+')
_NUMBER = re.compile(r"[\s*>#`-]*(\d{1,5})(?:[.:)*]+\s*|\s+|$)")


class StoryRecord(NamedTuple):
    time: int
    """The zero-based index of the line."""
    subject: str
    verb: str
    fields: tuple[str, ...]


class Awareness(StrEnum):
    """How a person relates to a change, in the words that the model chooses from."""

    ACTED = "made the change"
    WITNESSED = "saw it"
    SPIED = "saw it in secret"
    INFORMED = "was told of it"
    DISCOVERED = "found out later"
    ABSENT = "was elsewhere"
    INATTENTIVE = "did not notice"
    DISBELIEVED = "did not believe it"
    FORGOT = "forgot it"
    MISLED = "was misled"
    UNSUPPORTED = "none of these"


class Change(NamedTuple):
    thing: str
    before: str
    after: str
    awareness: dict[str, Awareness]


class Absence(NamedTuple):
    person: str
    after: int
    until: int
    """Like `after`, a one-based line number."""


def build_events_schema(line_count: int) -> Schema:
    """Return the schema of records with the basic verbs for each line of a story, keyed by its number."""
    return _build_records_schema(map(str, range(1, line_count + 1)), _BASIC_FIELD_COUNTS)


def build_mental_events_schema(lines: Sequence[str]) -> Schema:
    """Return the schema of records with the verbs for secrets and beliefs, keyed by each of `lines` and its number."""
    keys = (f"{number} {_DELIMITER.sub('', line)}" for number, line in enumerate(lines, 1))
    return _build_records_schema(keys, _MENTAL_FIELD_COUNTS)


def _build_records_schema(keys: Iterable[str], field_counts: dict[str, int]) -> Schema:
    """Return the schema of an object with one or two records for each of `keys`."""
    field = rf"\|{_FIELD}"
    actions = [verb + field * field_count for verb, field_count in field_counts.items()]
    actions.append(rf"tells{field}({field}\|thinks)+{field}{field}")
    record = rf"{_FIELD}\|({'|'.join(actions)})"
    return _build_object_schema(dict.fromkeys(keys, {"type": "string", "pattern": f"^{record}(; {record})?$"}))


def parse_events(reply: str, line_count: int) -> list[StoryRecord] | None:
    """Parse the records in `reply`, as JSON or plain lines. Each belongs to the line number that precedes it.

    Without a schema, models write "Ann|hums|tune" for "Ann|other", so an unknown verb counts as "other" unless its
    fields name a room, object or container of the story. Return None unless all `line_count` lines have a
    record and none is "unsupported", because a missing exit would leave a person in the wrong room.
    """
    records, unknown_verb_records, time = [], [], -1
    for text in _RECORD_TEXT.findall(reply):
        if number := _NUMBER.match(text):
            time, text = int(number[1]) - 1, text[number.end() :]
        subject, raw_verb, *fields = (*_split_fields(text), "")
        if not (0 <= time < line_count and subject and raw_verb):
            continue
        verb = _SYNONYMS.get(raw_verb.lower(), raw_verb.lower())
        if verb not in _FIELD_COUNTS:
            unknown_verb_records.append((StoryRecord(time, subject, "other", ()), " ".join(fields)))
            continue
        field_count = _FIELD_COUNTS[verb] + (2 * fields.count("thinks") if verb == "tells" else 0)
        if len(fields) > field_count and all(fields[:field_count]):
            records.append(StoryRecord(time, subject, verb, tuple(fields[:field_count])))
    story_words = {word for record in records for field in record.fields for word in extract_content_words(field)}
    records += [record for record, rest in unknown_verb_records if story_words.isdisjoint(extract_content_words(rest))]
    is_complete = len({record.time for record in records}) == line_count
    is_supported = all(record.verb != "unsupported" for record in records)
    return sorted(records, key=lambda record: record.time) if is_complete and is_supported else None


def build_changes_schema(believers: Sequence[str]) -> Schema:
    people = _build_object_schema(dict.fromkeys(believers, {"type": "string", "enum": list(map(str, Awareness))}))
    return _build_object_schema(
        {
            "changes": _build_array_schema(
                _build_object_schema(
                    {"thing": _TEXT_SCHEMA, "before": _TEXT_SCHEMA, "after": _TEXT_SCHEMA, "people": people}
                )
            )
        }
    )


def parse_changes(reply: str) -> list[Change] | None:
    """Parse the changes in `reply`. An unknown description of a person's awareness becomes `UNSUPPORTED`."""
    changes = []
    for item in _parse_items(reply, "changes"):
        match item:
            case {"thing": str(thing), "before": str(before), "after": str(after), "people": dict(people)}:
                awareness = {str(person): _parse_awareness(str(text)) for person, text in people.items()}
                if thing and before and after and before != after:
                    changes.append(Change(thing, before, after, awareness))
    return changes or None


def _parse_awareness(text: str) -> Awareness:
    text = text.strip(" .").lower()
    return Awareness(text) if text in Awareness else Awareness.UNSUPPORTED


def build_absences_schema() -> Schema:
    line = {"type": "integer"}
    return _build_object_schema(
        {
            "absences": _build_array_schema(
                _build_object_schema({"who": _TEXT_SCHEMA, "away after line": line, "back at line": line})
            )
        }
    )


def parse_absences(reply: str) -> list[Absence] | None:
    absences = []
    for item in _parse_items(reply, "absences"):
        match item:
            case {"who": str(person), "away after line": int(after), "back at line": int(until) | (None as until)}:
                absences.append(Absence(person, after, until or after + 1))
    return absences or None


def _split_fields(record: str) -> list[str]:
    return [part.strip(" \t*`.,") for part in record.split("|")]


def _parse_items(reply: str, key: str) -> list[object]:
    """Return the list under `key` in the first JSON object of `reply` that has that key."""
    parsed = parse_json(reply[max(reply.find("{"), 0) :])
    values = parsed if isinstance(parsed, list) else [parsed]
    items = next((value[key] for value in values if isinstance(value, dict) and key in value), None)
    return items if isinstance(items, list) else []


def _build_object_schema(properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def _build_array_schema(items: Schema) -> Schema:
    return {"type": "array", "items": items, "maxItems": _MAX_LIST_ITEMS}
