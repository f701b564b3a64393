"""Build the records that an error-free model would write for `picture_tracked`."""

import json
import re

from picture_tom.world import events
from picture_tom.world.reader import read_story


def format_records(records):
    return json.dumps(dict(enumerate(records, 1)))


def format_record(event):
    match event:
        case events.Enter(person, room):
            return f"{person}|enters|{room}"
        case events.GroupEnter(people, room):
            return f"{' and '.join(people)}|enters|{room}"
        case events.Exit(person):
            return f"{person}|leaves"
        case events.Place(person, thing, container) | events.Move(person, thing, container):
            return f"{person}|moves|{thing}|{container}"
        case events.Sighting(thing, location) | events.ContainerLocation(thing, location):
            return f"{thing}|is|{location}"
        case events.Tell(person, listener, thing, container):
            return f"{person}|tells|{listener or 'everyone'}|{thing}|{container}"
        case events.Claim(person, thing, container, listeners, subjects):
            audience = " and ".join(listeners) or "everyone"
            thinkers = "".join(f"{subject}|thinks|" for subject in subjects)
            return f"{person}|tells|{audience}|{thinkers}{thing}|{container}"
    return f"{event.person}|other"


def format_story_records(story_events, sentences):
    """Return a record for each clause of the `sentences` that `format_story` wrote for `story_events`."""
    records, remaining_events = [], iter(story_events)
    for sentence in sentences:
        exceptions = re.findall(r"(\w+) (?:seemed|appeared) .*? but (secretly|was)", sentence)
        exception_records = [f"{person}|{'distracted' if word == 'was' else 'spies'}" for person, word in exceptions]
        records += exception_records or [format_record(next(remaining_events))]
    return format_records(records)


def build_true_records(question):
    return format_records(map(format_record, read_story(question.units)))
