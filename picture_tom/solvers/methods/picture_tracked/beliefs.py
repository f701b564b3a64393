"""Derive the belief that a question asks about, and state it as an option or as sentences for the model."""

from collections.abc import Sequence

from picture_tom import Attempt
from picture_tom.log.store import DERIVATION_KEY
from picture_tom.parsing.answers.paraphrase import extract_features
from picture_tom.parsing.answers.stop_words import extract_content_words
from picture_tom.parsing.words import compile_pattern, normalize_text
from picture_tom.question import Puzzle
from picture_tom.solvers.common import commit_derived_answer
from picture_tom.world.belief import Evidence, collect_evidence
from picture_tom.world.events import Claim, Tell
from picture_tom.world.perception import Observation

_MAX_SIMPLE_OPTION_WORDS = 5
"""A longer option may state more than a location, so code does not select it."""

_LEADING_ARTICLE = compile_pattern(r"^(?:the|an?) ")


async def answer_from_belief(
    attempt: Attempt,
    believers: Sequence[str],
    observations: Sequence[Observation],
    target_object: str,
    story: str,
    can_derive_answer: bool,
) -> None:
    """Answer from the belief of `believers` about `target_object`, unless they share no event about it.

    Code selects the option if `can_derive_answer` allows. Otherwise the model answers from the belief and `story`.
    """
    puzzle = attempt.puzzle
    if not (known_evidence := collect_evidence(observations, believers, target_object, trusting=True)):
        return
    object_evidence = [
        event for event, _ in observations if isinstance(event, Evidence) and event.item == target_object
    ]
    sentences = _describe_belief(attempt, believers, known_evidence, object_evidence)
    attempt.perspective = "\n".join(line for lines in sentences.values() for line in lines)
    option_index = _match_option(puzzle.options, known_evidence[-1].container)
    if can_derive_answer and option_index is not None:
        commit_derived_answer(attempt, option_index, attempt.perspective)
        return
    attempt.state.store.set(DERIVATION_KEY, attempt.perspective)
    if sentences["tracked_unaware"] and puzzle.options and puzzle.style == "unexpected_event":
        prompt = attempt.prompt("tracked_mistaken", belief=sentences["tracked_belief"][0], name=believers[-1])
    else:
        prompt = attempt.prompt("tracked_answer", story=story)
    await attempt.answer(prompt)


def find_target_object(puzzle: Puzzle, observations: Sequence[Observation]) -> str | None:
    """Return the object in `observations` whose name best matches the question, or None if there is no unique match.

    If there is only one object, it suffices that its evidence shares a word with the question or an option.
    """
    all_evidence = [event for event, _ in observations if isinstance(event, Evidence)]
    question_words = _extract_words(puzzle.question)
    objects = {event.item for event in all_evidence}
    if len(objects) == 1:
        evidence_words = _extract_words(" ".join(f"{event.item} {event.container}" for event in all_evidence))
        puzzle_words = question_words.union(*map(_extract_words, puzzle.options))
        name_words = _extract_words(" ".join(puzzle.believers or ()))
        return objects.pop() if (puzzle_words & evidence_words) - name_words else None
    match_scores = {}
    for name in objects:
        words = _extract_words(name)
        if words & question_words:
            match_scores[name] = (len(words & question_words), -len(words - question_words))
    best_matches = [name for name, score in match_scores.items() if score == max(match_scores.values())]
    return best_matches[0] if len(best_matches) == 1 else None


def format_chain(attempt: Attempt, believers: Sequence[str]) -> str:
    """Return `believers` as the subject of a sentence, such as "Ann thinks that Bo"."""
    return attempt.prompt("tracked_nesting").join(believers)


def _describe_belief(
    attempt: Attempt, believers: Sequence[str], known_evidence: Sequence[Evidence], object_evidence: Sequence[Evidence]
) -> dict[str, list[str]]:
    """Return sentences for the current belief, the superseded belief and the missed changes, by template name."""
    belief = known_evidence[-1]
    belief_index = max(index for index, event in enumerate(object_evidence) if event is belief)
    missed_changes = [
        event
        for event in object_evidence[belief_index + 1 :]
        if not isinstance(event, Tell | Claim) and event.container != belief.container
    ]
    initial_belief = known_evidence[0]
    is_superseded = initial_belief.container != belief.container and not missed_changes
    events_by_template: dict[str, Sequence[Evidence]] = {
        "tracked_belief": [belief],
        "tracked_aware": [initial_belief] if is_superseded else [],
        "tracked_unaware": missed_changes,
    }
    chain_text = format_chain(attempt, believers)
    thing = _LEADING_ARTICLE.sub("", belief.item)
    return {
        template: [attempt.prompt(template, chain=chain_text, thing=thing, state=event.container) for event in events]
        for template, events in events_by_template.items()
    }


def _match_option(options: Sequence[str], state: str) -> int | None:
    """Return the index of the only option whose words equal, contain or are contained in those of `state`."""
    state_words = _extract_words(state)
    option_words = [_extract_words(option) for option in options]
    partial_matches = [
        index
        for index, words in enumerate(option_words)
        if words and state_words and (words <= state_words or state_words <= words)
    ]
    matches = [index for index in partial_matches if option_words[index] == state_words] or partial_matches
    if len(matches) != 1 or max(len(option.split()) for option in options) > _MAX_SIMPLE_OPTION_WORDS:
        return None
    has_same_negation = (
        extract_features(normalize_text(options[matches[0]])).negation_count
        == extract_features(normalize_text(state)).negation_count
    )
    return matches[0] if has_same_negation else None


def _extract_words(text: str) -> set[str]:
    return set(extract_content_words(text))
