"""Answer a question about a list of events from a record of each clause."""

from collections.abc import Sequence
from functools import partial

from picture_tom import Attempt
from picture_tom.parsing.sentences import split_clauses
from picture_tom.parsing.steps import records
from picture_tom.parsing.words import compile_pattern
from picture_tom.question import number_lines
from picture_tom.solvers.methods.picture_tracked.awareness import AWARENESS_QUESTION, answer_from_perception
from picture_tom.solvers.methods.picture_tracked.beliefs import answer_from_belief, find_target_object, format_chain
from picture_tom.solvers.methods.picture_tracked.omissions import omits_believer, omits_location, restore_object
from picture_tom.solvers.methods.picture_tracked.query import query_records
from picture_tom.world.tracking import Timeline, track_events

_MENTAL_WORD = compile_pattern(
    r"\b(?:secret|distract|overhear|eavesdrop|forg[eo]t|(?:dis)?believ|doubt|think|thought|about\b)"
)
"""A story with such a word gets the prompt whose example has secrets and reported beliefs."""


async def answer_from_events(attempt: Attempt, believers: Sequence[str], can_derive_answer: bool) -> None:
    """Request a record for each clause, and answer if the records are complete and consistent.

    Each clause is a line of its own, because a small model omits the second record of a line.
    """
    puzzle = attempt.puzzle
    clauses = [(index, clause) for index, unit in enumerate(puzzle.units) for clause in split_clauses(unit)]
    lines = [clause for _, clause in clauses]
    if not (timeline := await _query_timeline(attempt, lines, believers)):
        return
    observations = [observation for _, observation in timeline]
    perceived = sorted({time for time, observation in timeline if time >= 0 and observation.is_perceived_by(believers)})
    chain_text = format_chain(attempt, believers)
    story = attempt.prompt("tracked_visible", chain=chain_text, story="\n".join(lines[index] for index in perceived))
    target_object = find_target_object(puzzle, observations)
    records_step = attempt.steps[-1]
    if AWARENESS_QUESTION.search(puzzle.question):
        await answer_from_perception(attempt, believers, lines, perceived, story, can_derive_answer)
    elif target_object and not omits_location(timeline, lines, target_object, puzzle.options):
        await answer_from_belief(attempt, believers, observations, target_object, story, can_derive_answer)
    if not attempt.committed_step and perceived and not puzzle.options:
        await attempt.answer(attempt.prompt("tracked_answer", story=story))
    if attempt.committed_step:
        records_step.kept = sorted({clauses[index][0] for index in perceived})


async def _query_timeline(attempt: Attempt, lines: Sequence[str], believers: Sequence[str]) -> Timeline:
    """Return the events of `lines`, or no event if the model's records are incomplete or contradictory."""
    if _MENTAL_WORD.search(attempt.puzzle.story):
        kind, schema = "tracked_mental_events", records.build_mental_events_schema(lines)
    else:
        kind, schema = "tracked_events", records.build_events_schema(len(lines))
    parse = partial(records.parse_events, line_count=len(lines))
    story_records = await query_records(attempt, kind, schema, parse, story=number_lines(lines))
    if not story_records:
        return []
    story_records = [restore_object(record, lines[record.time], attempt.puzzle, believers) for record in story_records]
    timeline = track_events(story_records, believers)
    return [] if omits_believer(story_records, timeline, lines, believers) else timeline
