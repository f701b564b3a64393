"""Answer a question about a narrative from a record of each change in it."""

import json
from collections.abc import Sequence

from picture_tom import Attempt
from picture_tom.parsing.steps import records
from picture_tom.solvers.methods.picture_tracked.beliefs import answer_from_belief, find_target_object
from picture_tom.solvers.methods.picture_tracked.query import query_records
from picture_tom.world.tracking import track_changes


async def answer_from_changes(attempt: Attempt, believers: Sequence[str], can_derive_answer: bool) -> None:
    """Request a record for each change in a narrative, and answer if they determine the belief of `believers`."""
    people = json.dumps(dict.fromkeys(believers, "how"), ensure_ascii=False)
    schema = records.build_changes_schema(believers)
    changes = await query_records(attempt, "tracked_changes", schema, records.parse_changes, people=people)
    observations = track_changes(changes or (), believers)
    if target_object := find_target_object(attempt.puzzle, observations):
        story = attempt.puzzle.story
        await answer_from_belief(attempt, believers, observations, target_object, story, can_derive_answer)
