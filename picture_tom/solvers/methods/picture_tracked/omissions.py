"""Compare a model's records with the lines that they describe, to restore or detect what they omit."""

from collections.abc import Sequence

from picture_tom.parsing.answers.paraphrase import NEGATION
from picture_tom.parsing.answers.stop_words import extract_content_words
from picture_tom.parsing.names import contains_person, match_person
from picture_tom.parsing.steps.records import StoryRecord
from picture_tom.question import Puzzle
from picture_tom.world.belief import Evidence
from picture_tom.world.events import Enter, Sighting
from picture_tom.world.tracking import Timeline


def restore_object(record: StoryRecord, line: str, puzzle: Puzzle, believers: Sequence[str]) -> StoryRecord:
    """Return `record` with the question's object as its subject, if it has that object's container instead.

    For "The tin holds the fig", a small model writes "tin|is|fig", or a state that `line` does not mention. A record
    such as "tin|is|next to the fig" takes its state from `line`, and is returned unchanged.
    """
    if record.verb != "is" or not match_person(record.subject, puzzle.options) or NEGATION.search(line):
        return record
    line_words = set(extract_content_words(line)).difference(extract_content_words(record.subject))
    line_words.difference_update(*map(extract_content_words, believers))
    object_words = [word for word in extract_content_words(puzzle.question) if word in line_words]
    state_words = line_words.intersection(extract_content_words(record.fields[0]))
    if not object_words or state_words.difference(object_words):
        return record
    return record._replace(subject=" ".join(object_words), fields=(record.subject,))


def omits_believer(
    story_records: Sequence[StoryRecord], timeline: Timeline, lines: Sequence[str], believers: Sequence[str]
) -> bool:
    """Return whether one of `lines` names one of `believers` for whom its records do not account.

    Records account for the people whom they name, and for the witnesses of an entry or of an object's location:
    "fig|is|tin" suffices for "The fig is put in the tin by Ann" if Ann is in the room.
    """
    names_by_time: dict[int, list[str]] = {}
    for record in story_records:
        names_by_time.setdefault(record.time, []).extend((record.subject, *record.fields))
    for time, (event, perceivers) in timeline:
        if isinstance(event, Enter | Sighting):
            names_by_time.setdefault(time, []).extend(perceivers)
    return any(
        contains_person(line, believer) and not contains_person(" ".join(names_by_time[time]), believer)
        for time, line in enumerate(lines)
        for believer in believers
    )


def omits_location(timeline: Timeline, lines: Sequence[str], target_object: str, options: Sequence[str]) -> bool:
    """Return whether one of `lines` names `target_object` and one of `options`, but has no record about the object."""
    recorded = {time for time, (event, _) in timeline if isinstance(event, Evidence) and event.item == target_object}
    unrecorded_words = [set(extract_content_words(line)) for index, line in enumerate(lines) if index not in recorded]
    location_words = [set(extract_content_words(f"{target_object} {option}")) for option in options]
    return any(words >= required for words in unrecorded_words for required in location_words)
