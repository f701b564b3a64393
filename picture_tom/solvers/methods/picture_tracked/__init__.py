"""A variant of PICTURE, which is not in the paper: the model converts the story to records, and code tracks belief.

Belief is tracked outside the model, as in SymbolicToM (Sclar et al. 2023) and HopTrace (arXiv 2610.17777).
"""

import json

from inspect_ai.solver import Solver, chain

from picture_tom import PERSPECTIVE_ROLE, Attempt, method, solver_step
from picture_tom.parsing.sentences import split_clauses
from picture_tom.parsing.words import compile_pattern
from picture_tom.prompts import DEFAULT_PACK_DIRECTORY
from picture_tom.question import Puzzle
from picture_tom.solvers.common import EXTRACT_TEMPLATES, extract_answer, guess_character_name, resolve_believers
from picture_tom.solvers.methods.picture import reveal_knowledge
from picture_tom.solvers.methods.picture_tracked.dialogues import answer_from_absences
from picture_tom.solvers.methods.picture_tracked.event_lists import answer_from_events
from picture_tom.solvers.methods.picture_tracked.narratives import answer_from_changes

_MAX_RECORDED_UNITS = 400
"""The per-sentence records of a longer story would exceed a typical `max_tokens`."""

_EARLIER_TIME = compile_pattern(r"\b(?:beginning|start|initial(?:ly)?|original(?:ly)?|before|earlier|at first)\b")
"""Code derives the final belief, so it does not answer a question with one of these words."""

_FEELING_QUESTION = compile_pattern(r"\b(?:attitudes?|emotions?|feel(?:s|ings?)?|mood)\b")
"""The records say nothing about feelings, and a note about an unrelated belief misleads the model."""


@solver_step
async def answer_from_records(attempt: Attempt) -> None:
    """Answer from the belief derived from the story's records. If they are unusable, defer to the next step."""
    if attempt.puzzle.style == "narrative" and _FEELING_QUESTION.search(attempt.puzzle.question):
        await attempt.answer(attempt.prompt("vanilla"))
        return
    can_derive_answer = (
        attempt.puzzle.believers is not None
        and PERSPECTIVE_ROLE not in attempt.client.roles
        and not _EARLIER_TIME.search(attempt.puzzle.question)
    )
    if not (believers := await resolve_believers(attempt)):
        return
    if attempt.puzzle.style == "dialogue":
        await answer_from_absences(attempt, believers)
    elif attempt.puzzle.style == "events" and len(attempt.puzzle.units) <= _MAX_RECORDED_UNITS:
        await answer_from_events(attempt, believers, can_derive_answer)
    else:
        await answer_from_changes(attempt, believers, can_derive_answer)
    if not attempt.committed_step:
        attempt.steps[-1].fell_back = True


def _build_fake_changes(puzzle: Puzzle, _: str) -> str:
    people = dict.fromkeys(puzzle.believers or [guess_character_name(puzzle)], "was elsewhere")
    state = puzzle.options[0] if puzzle.options else puzzle.question
    return json.dumps({"changes": [{"thing": "it", "before": state, "after": "elsewhere", "people": people}]})


def _build_fake_events(puzzle: Puzzle, _: str) -> str:
    people = " and ".join(puzzle.believers or [guess_character_name(puzzle)])
    state = puzzle.options[0] if puzzle.options else puzzle.question
    line_count = sum(len(split_clauses(unit)) for unit in puzzle.units)
    return json.dumps(dict.fromkeys(range(1, line_count + 1), f"{people}|moves|it|{state}"))


@method(
    version=3,
    prompts=DEFAULT_PACK_DIRECTORY / "tracked.toml",
    templates=f"{EXTRACT_TEMPLATES} whose_mind picture",
    audit={"knowledge": "reasoning"},
    dry_run={
        "tracked_events": _build_fake_events,
        "tracked_mental_events": _build_fake_events,
        "tracked_changes": _build_fake_changes,
        "tracked_absences": lambda *_: '{"absences": [{"who": "nobody", "away after line": 0, "back at line": 1}]}',
    },
)
def picture_tracked() -> Solver:
    """Convert the story to records once, track belief in code, and answer from that. Falls back to PICTURE."""
    return chain(answer_from_records(), reveal_knowledge(), extract_answer())
