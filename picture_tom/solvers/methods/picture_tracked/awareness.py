"""Answer a question about whether someone knows a fact, from whether they perceived the line that states it."""

import re
from collections.abc import Sequence

from picture_tom import Attempt
from picture_tom.log.store import DERIVATION_KEY
from picture_tom.parsing.answers.paraphrase import NEGATION
from picture_tom.parsing.retrieval import extract_stems, score_lines
from picture_tom.parsing.words import compile_pattern
from picture_tom.question import Puzzle
from picture_tom.solvers.common import commit_derived_answer
from picture_tom.solvers.methods.picture_tracked.beliefs import format_chain

AWARENESS_QUESTION = compile_pattern(r"^\W*(?:do|does|did|is|was|has)\b|\b(?:knows?|aware)\b(?! that| where)")
"""A question about whether someone knows a fact, rather than about which location or state they believe."""

_KNOWLEDGE_OF_TOPIC = compile_pattern(r"\b(?:knows? about|aware of)\b")
_AFFIRMATIVE_OPTION = compile_pattern(r"yes|knows(?: about it)?|aware")


async def answer_from_perception(
    attempt: Attempt,
    believers: Sequence[str],
    lines: Sequence[str],
    perceived: Sequence[int],
    story: str,
    can_derive_answer: bool,
) -> None:
    """Answer from whether the indices `perceived` include any of the `lines` that best match the question.

    Code selects the option if `can_derive_answer` allows. Otherwise the model answers from that line and `story`.
    """
    puzzle = attempt.puzzle
    scores = score_lines(puzzle.question, lines, believers)
    if not (best_score := max(scores)):
        return
    best_indices = [index for index, score in enumerate(scores) if score == best_score]
    index = min(set(perceived).intersection(best_indices) or best_indices)
    is_perceived = index in perceived
    template = "tracked_perceived" if is_perceived else "tracked_unperceived"
    attempt.perspective = attempt.prompt(template, chain=format_chain(attempt, believers), event=lines[index])
    if can_derive_answer and (option_indices := _find_option_indices(puzzle, believers, lines[index])):
        commit_derived_answer(attempt, option_indices[is_perceived], attempt.perspective)
        return
    attempt.state.store.set(DERIVATION_KEY, attempt.perspective)
    await attempt.answer(attempt.prompt("tracked_answer", story=story))


def _find_option_indices(puzzle: Puzzle, believers: Sequence[str], line: str) -> dict[bool, int] | None:
    """Return the index of the option for knowing (True) and for not knowing (False) about `line`.

    Return None unless the question asks exactly that: it has no negation and no word that `line` lacks.
    """
    indices = {bool(_AFFIRMATIVE_OPTION.fullmatch(option)): index for index, option in enumerate(puzzle.options)}
    is_binary = len(puzzle.options) == len(indices) > 1 and NEGATION.search(puzzle.options[indices[False]])
    if not is_binary or not _KNOWLEDGE_OF_TOPIC.search(puzzle.question):
        return None
    question = re.sub(rf"\b(?:{'|'.join(map(re.escape, puzzle.options))})\b", "", puzzle.question)
    other_stems = extract_stems(question) - extract_stems(" ".join([line, *believers, "belief"]))
    return None if other_stems or NEGATION.search(question) else indices
