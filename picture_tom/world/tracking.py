"""Convert the records that a model extracted from a story to world events and their perceivers."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from picture_tom.parsing.names import match_person, split_names
from picture_tom.parsing.steps.records import Awareness, Change, StoryRecord
from picture_tom.parsing.words import compile_pattern
from picture_tom.world.belief import Evidence
from picture_tom.world.events import Claim, Enter, Event, Exit, Forget, IdleAction, Move, Sighting, Tell
from picture_tom.world.perception import Observation, observe_events

type TimedEvent = tuple[int, Event]
type Timeline = list[tuple[int, Observation]]
"""Observations with the zero-based index of the line that states each."""

_PUBLIC_AUDIENCE = compile_pattern(r"\b(?:every(?:one|body)|all|a?loud|public(?:ly)?)\b")
_EXCEPTION = compile_pattern(r"\b(?:except(?: for)?|but|apart from|other than)\b")
_TIME_BEFORE_STORY = -1
_FIELD_BY_MODIFIER = {
    "spies": "secret_observers",
    "notices": "secret_observers",
    "distracted": "distracted",
    "misses": "excluded",
    "doubts": "disbelievers",
}
"""The verbs that modify an earlier event, and the field of that event to which each adds its subject."""

_AWARE = {Awareness.ACTED, Awareness.WITNESSED, Awareness.SPIED, Awareness.INFORMED, Awareness.DISCOVERED}
_UNAWARE = {Awareness.ABSENT, Awareness.INATTENTIVE, Awareness.DISBELIEVED, Awareness.FORGOT}
_NESTABLE = {Awareness.ACTED, Awareness.WITNESSED, Awareness.SPIED, Awareness.ABSENT}
"""The kinds of awareness that also determine what other people think that the person knows."""


class _NameTable:
    """Maps the variant spellings of each person, item or room to one canonical name."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self._canonical_by_spelling: dict[str, str] = {name: name for name in names}
        self._canonical_names = list(self._canonical_by_spelling)

    def find_name(self, name: str) -> str | None:
        """Return the canonical form of `name`, or None if it is unknown."""
        return self._canonical_by_spelling.get(name) or next(iter(match_person(name, self._canonical_names)), None)

    def add_name(self, name: str) -> str:
        """Return the canonical form of `name`, which is `name` itself if it is new."""
        canonical_name = self.find_name(name)
        if not canonical_name:
            canonical_name = name
            self._canonical_names.append(name)
        return self._canonical_by_spelling.setdefault(name, canonical_name)


def track_changes(changes: Sequence[Change], believers: Sequence[str]) -> list[Observation]:
    """Return each item's initial state, which all `believers` know, followed by `changes`.

    An item is omitted if the records do not determine the belief of the chain `believers` about it.
    """
    supported = _AWARE | _UNAWARE if len(believers) == 1 else _NESTABLE
    people, things = _NameTable(believers), _NameTable()
    initial_states: dict[str, str] = {}
    undetermined_things = set()
    observations = []
    for change in changes:
        thing = things.add_name(change.thing)
        initial_states.setdefault(thing, change.before)
        awareness = {people.find_name(name): value for name, value in change.awareness.items()}
        if not supported.issuperset(map(awareness.get, believers)):
            undetermined_things.add(thing)
        spies = frozenset(person for person in believers if awareness.get(person) is Awareness.SPIED)
        perceivers = frozenset(person for person in believers if awareness.get(person) in _AWARE)
        observations.append(Observation(Sighting(thing, change.after, "", secret_observers=spies), perceivers))
    initial = [Observation(Sighting(thing, state, ""), frozenset(believers)) for thing, state in initial_states.items()]
    return [
        observation
        for observation in initial + observations
        if isinstance(observation.event, Sighting) and observation.event.item not in undetermined_things
    ]


def track_events(records: Sequence[StoryRecord], believers: Sequence[str]) -> Timeline:
    """Return the time and observation of each event in `records`, or no event if they contradict each other."""
    people, items = _NameTable(believers), _NameTable()
    timeline = list(_assign_rooms(list(_convert_records(records, people, items))))
    for record in records:
        if record.verb in _FIELD_BY_MODIFIER:
            if (target_time := _find_modified_time(record, timeline, items)) is None:
                continue
            subjects = {people.add_name(name) for name in split_names(record.subject)}
            field = _FIELD_BY_MODIFIER[record.verb]
            timeline = [
                (time, _add_people(event, field, subjects) if time == target_time else event)
                for time, event in timeline
            ]
    events = [event for _, event in timeline]
    if _has_contradiction(events):
        return []
    return [(time, observation) for (time, _), observation in zip(timeline, observe_events(events), strict=True)]


def _find_modified_time(modifier: StoryRecord, timeline: Sequence[TimedEvent], items: _NameTable) -> int | None:
    """Return the time of the latest event about the item that `modifier` names, or else of the latest event."""
    item = items.find_name(modifier.fields[0]) if modifier.fields else None
    return max(
        (
            time
            for time, event in timeline
            if time <= modifier.time and (not modifier.fields or (isinstance(event, Evidence) and event.item == item))
        ),
        default=None,
    )


def _add_people(event: Event, field: str, people: set[str]) -> Event:
    """Return `event` with `people` added to its `field`, or unchanged if it has no such field."""
    changes: dict[str, Any] = {field: getattr(event, field) | people} if hasattr(event, field) else {}
    return replace(event, **changes)


def _has_contradiction(events: Iterable[Event]) -> bool:
    """Return whether someone moves an item after leaving, or both perceives and misses an event."""
    absent_people = set()
    for event in events:
        missing_people = event.distracted | event.excluded
        match event:
            case Enter(person):
                absent_people.discard(person)
            case Exit(person):
                absent_people.add(person)
            case Move(person) if person in absent_people | missing_people:
                return True
        if event.secret_observers & event.distracted:
            return True
    return False


def _convert_records(records: Sequence[StoryRecord], people: _NameTable, items: _NameTable) -> Iterator[TimedEvent]:
    """Yield the events of `records`. A room that depends on other events is left empty for `_assign_rooms`."""
    for record in records:
        if record.verb not in ("is", "other"):
            for name in split_names(record.subject):
                people.add_name(name)

    rooms = _NameTable(record.fields[0] for record in records if record.verb == "enters")

    def address_claim(claim: Claim, audience: str) -> Claim:
        """Return `claim` addressed to `audience`, such as "Ann and Bo", "the den" or "everyone except Bo"."""
        included, *exceptions = _EXCEPTION.split(audience)
        if _PUBLIC_AUDIENCE.search(included):
            return replace(claim, excluded=frozenset(map(people.add_name, split_names(",".join(exceptions)))))
        names = [name for name in split_names(audience) if people.find_name(name) or not rooms.find_name(name)]
        return replace(claim, listeners=tuple(map(people.add_name, names)))

    claim_times = {record.time for record in records if record.verb == "tells"}
    for time, subject, verb, fields in records:
        actors = [person for name in split_names(subject) if (person := people.find_name(name))]
        if verb == "is" and not actors and time not in claim_times:  # A claimed location may be false.
            yield time, Sighting(items.add_name(subject), fields[0], "")
        for person in actors if verb not in _FIELD_BY_MODIFIER else ():
            match verb, fields:
                case "enters" | "is", [room]:
                    yield time, Enter(person, room)
                case "leaves", _:
                    yield time, Exit(person, "")
                case "moves", [item, container]:
                    yield time, Move(person, items.add_name(item), container)
                case "tells", [audience, "about", _]:
                    yield time, address_claim(Claim(person, "", ""), audience)
                case "tells", [audience, *attribution, item, container]:
                    thinkers = tuple(map(people.add_name, attribution[::2]))  # Each name is followed by "thinks".
                    claim = Claim(person, items.add_name(item), container, subjects=thinkers)
                    yield time, address_claim(claim, audience)
                case "forgets", [item]:
                    yield time, Forget(person, items.add_name(item))
                case _:
                    yield time, IdleAction(person, "")


def _assign_rooms(timeline: Sequence[TimedEvent]) -> Iterator[TimedEvent]:
    """Yield `timeline` with every room filled in.

    A person who acts in a room before entering one starts in the first room. An item defaults to the room last
    entered. A claim by someone who has left the item's room may be outdated, so it becomes a `Tell`, which
    only those who left earlier believe.
    """
    rooms = _NameTable()
    entered_rooms = [rooms.add_name(event.room) for _, event in timeline if isinstance(event, Enter)]
    current_room = entered_rooms[0] if entered_rooms else ""
    room_by_container = {
        event.item: rooms.find_name(event.container) for _, event in timeline if isinstance(event, Sighting)
    }
    room_by_person = dict.fromkeys(_list_initial_occupants(event for _, event in timeline), current_room)
    room_by_item: dict[str, str | None] = {}
    exited_people = set()
    for person in room_by_person:
        yield _TIME_BEFORE_STORY, Enter(person, current_room)
    for time, event in timeline:
        match event:
            case Enter(person, room):
                current_room = room_by_person[person] = rooms.add_name(room)
                event = Enter(person, current_room)
            case Exit(person):
                exited_people.add(person)
                event = Exit(person, room_by_person.pop(person, "elsewhere"))
            case Sighting(item, container):
                room = rooms.find_name(container) or room_by_container.get(container) or current_room
                room_by_item[item] = room
                event = Sighting(item, container, room)
            case Move(person, item):
                room_by_item[item] = room_by_person.get(person)
            case Claim(person, item, container, listeners, ()) if person in exited_people and item in room_by_item:
                if room_by_person.get(person) != room_by_item[item]:
                    for listener in listeners or [None]:
                        yield time, Tell(person, listener, item, container, excluded=event.excluded)
                    continue
        yield time, event


def _list_initial_occupants(events: Iterable[Event]) -> list[str]:
    """Return the people whose first event, other than a private claim, is not an entry."""
    first_events: dict[str, Event] = {}
    for event in events:
        is_private_claim = isinstance(event, Claim) and event.listeners
        if not is_private_claim and (person := getattr(event, "person", None)):
            first_events.setdefault(person, event)
    return [person for person, event in first_events.items() if not isinstance(event, Enter)]
