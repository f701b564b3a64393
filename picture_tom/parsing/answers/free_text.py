"""Grade a free-text reply against the expected answer.

The reply is parsed as a multiple-choice reply whose options are the expected answer and the known incorrect answers.
The option that it commits to counts only if the reply states it in known words.
"""

import re
from collections.abc import Iterator, Sequence

from picture_tom.parsing.answers.answer_label import extract_answer_sentence, extract_answer_text, has_answer_label
from picture_tom.parsing.answers.choice import find_committed_options
from picture_tom.parsing.answers.claims import ClaimChecker, is_yes_no
from picture_tom.parsing.answers.known_words import (
    ARTICLES,
    CONTAINMENT_WORDS,
    DETERMINERS,
    HARMLESS_WORDS,
    Vocabulary,
    get_repeatable_text,
)
from picture_tom.parsing.answers.paraphrase import NEGATION, ParaphraseMatcher, extract_features
from picture_tom.parsing.answers.preprocessing import preprocess_reply
from picture_tom.parsing.answers.prose import REASON
from picture_tom.parsing.answers.stop_words import STOP_WORDS, extract_content_words
from picture_tom.parsing.names import contains_phrase, find_spelling
from picture_tom.parsing.words import compile_pattern, normalize_text, split_words, tokenize
from picture_tom.question import Question

_MAX_INCORRECT_ANSWERS = 24
_MAX_PHRASE_WORDS = 4
"""A longer answer is treated as a sentence, from which a reply may omit the question's words."""
_OPPOSITES = {"yes": "no", "no": "yes", "true": "false", "false": "true"}
_NUMBERS = split_words("zero one two three four five six seven eight nine ten eleven twelve")
_LEADING_WORDS = ARTICLES | CONTAINMENT_WORDS | frozenset(split_words("at on to is are was"))
_FIRST_CLAUSE_END = compile_pattern(rf"[,;(]|\b(?:but\b|{REASON})")


def grade_free_text(reply: str, question: Question, truncated: bool = False) -> bool | None:
    """Return True if `reply` commits to `question.answer`, False if to another answer, and otherwise None."""
    if not (answer_sentence := extract_answer_sentence(reply, False)):
        return None
    # Check for an exact match first: the expected answer may itself contain a question, negation or reason.
    answer_text = _normalize_answer(extract_answer_text(reply, truncated) or "")
    label_count = sum(map(has_answer_label, reply.splitlines()))
    if answer_text and label_count <= 1 and answer_text == _normalize_answer(question.answer):
        return True
    if not (expected := tokenize(question.answer)):
        return None
    opposite = _OPPOSITES.get(" ".join(expected))
    answers = [question.answer, *(question.wrong[:_MAX_INCORRECT_ANSWERS] or filter(None, [opposite]))]
    heads = [_extract_head(answer, question.question) for answer in answers]
    if len(set(map(tuple, heads))) < len(heads):  # "in the box" and "on the box"
        heads = [tokenize(answer) for answer in answers]
    vocabulary = _build_vocabulary(question, heads[0])

    aliases = _build_aliases(heads, question)
    for index, answer in enumerate(answers):
        if _is_equivalent_sentence(answer_sentence, answer, question):
            aliases.setdefault(" ".join(tokenize(answer_sentence)), index)
    if other_answer := _find_other_answer(answer_sentence, heads[0], question, vocabulary):
        aliases.setdefault(other_answer, len(answers))

    sentences = preprocess_reply(reply, (), aliases)
    indices = find_committed_options(sentences, ParaphraseMatcher(()), truncated)
    if len(indices) != 1:
        return None
    checker = ClaimChecker(min(indices), vocabulary, frozenset(tokenize(question.story)), is_yes_no(question.answer))
    return min(indices) == 0 if checker.is_claimed(sentences.texts) else None


def _normalize_answer(text: str) -> str:
    return " ".join(normalize_text(text).casefold().split()).strip(" .。*")


def _extract_head(answer: str, question: str) -> list[str]:
    """Return the words of `answer` after its lead-in: ["box"] for "She will look in the box"."""
    words, start = tokenize(answer), 0
    lead_in_words = HARMLESS_WORDS.union(_LEADING_WORDS, tokenize(question)) - {"before", "after"}
    for index, word in enumerate([] if NEGATION.search(answer) or re.search("[不没]", answer) else words[:-1]):
        if word not in lead_in_words:
            break
        start = index + 1 if word in _LEADING_WORDS else start
    has_postposition = len(words) > start + 1 and words[-1] in "里中内"
    return words[start:-1] if has_postposition else words[start:]


def _build_vocabulary(question: Question, head: list[str]) -> Vocabulary:
    """Return the harmless words for `question`. "In" or "on" is excluded if the answer or story contradicts it."""
    preposition = compile_pattern(rf"\b(in|on)(?:to|side)? (?:\w+ ){{0,2}}{re.escape(' '.join(head))}\b")
    source_prepositions = set(preposition.findall(" ".join(tokenize(question.answer))))
    source_prepositions = source_prepositions or set(preposition.findall(" ".join(tokenize(question.story))))
    prepositions = set() if source_prepositions == {"on"} else set(CONTAINMENT_WORDS)
    if source_prepositions != {"in"}:
        prepositions.add("on")
    is_name = (find_spelling(question.story, head[-1].title()) or "").istitle()
    return Vocabulary(get_repeatable_text(question.question, " ".join(head)), prepositions, is_order_free=not is_name)


def _build_aliases(heads: Sequence[list[str]], question: Question) -> dict[str, int]:
    """Map each of `heads`, and each variant that belongs to only one of them, to its index."""
    story_words = tokenize(question.story)
    indices_by_variant: dict[str, set[int]] = {}
    for index, head in enumerate(heads):
        for variant in _generate_variants(head, story_words, "who" in tokenize(question.question)) if head else ():
            indices_by_variant.setdefault(variant, set()).add(index)
    aliases = {variant: min(indices) for variant, indices in indices_by_variant.items() if len(indices) == 1}
    return aliases | {" ".join(head): index for index, head in enumerate(heads) if head}


def _generate_variants(head: list[str], story_words: list[str], is_person: bool) -> Iterator[str]:
    """Yield the other forms of `head` that are unambiguous in `story_words`: "boxes" and "red box" for "box"."""
    phrase, story = " ".join(head), f" {' '.join(story_words)} "
    for number, word in enumerate(_NUMBERS):
        if phrase in (word, str(number)):
            yield from (word, str(number))
    if not all(word.isalpha() and word not in STOP_WORDS for word in head):
        return
    if not is_person:
        inflections = (f"{phrase}s", f"{phrase}es", re.sub("y$", "ies", phrase), re.sub("(?<!s)s$", "", phrase))
        yield from (form for form in inflections if f" {form} " not in story or f" {phrase} " not in story)
    elif story.count(f" {head[0]} ") == story.count(f" {phrase} ") > 0:
        yield head[0]
    modifiers = _find_modifiers(story, phrase)
    if len(modifiers) == 1 and _is_short_form(phrase, long_form := f"{min(modifiers)} {phrase}", story):
        yield long_form
    suffixes = (" ".join(head[start:]) for start in range(1, min(len(head), _MAX_PHRASE_WORDS)))
    yield from (suffix for suffix in suffixes if _is_short_form(suffix, phrase, story))


def _is_short_form(short_form: str, long_form: str, story: str) -> bool:
    """Return whether `story` uses `short_form` only for `long_form`, as "counter" for "kitchen counter"."""
    is_noun_phrase = any(f" {word} {long_form} " in story for word in DETERMINERS)
    is_other_location = re.search(rf" (?:in|on|to|into|onto|from) (?:the|an?) {re.escape(short_form)} ", story)
    is_introduced = f" a {short_form} " in story or f" an {short_form} " in story
    return is_noun_phrase and len(_find_modifiers(story, short_form)) == 1 and not (is_other_location or is_introduced)


def _find_modifiers(story: str, phrase: str) -> set[str]:
    """Return the words other than determiners that precede `phrase` in `story`, whose words are padded with spaces."""
    return set(re.findall(rf" (\S+)(?= {re.escape(phrase)} )", story)) - DETERMINERS


def _is_equivalent_sentence(answer_sentence: str, answer: str, question: Question) -> bool:
    """Return whether `answer_sentence` has every stem that the sentence `answer` adds to the question, and no other."""
    if len(tokenize(answer)) <= _MAX_PHRASE_WORDS or answer_sentence.endswith("?"):
        return False
    actual, expected = extract_features(normalize_text(answer_sentence)), extract_features(normalize_text(answer))
    question_text = re.sub(r"(?:\S+ ){1,2}or\b.*", "", normalize_text(question.question))  # without alternatives
    new_stems = expected.stems - extract_features(question_text).stems
    expected_words = iter(extract_content_words(answer))
    return (
        bool(new_stems)
        and new_stems <= actual.stems <= expected.stems
        and actual.negation_count == expected.negation_count
        and HARMLESS_WORDS.union(tokenize(answer)).issuperset(tokenize(answer_sentence))
        and all(word in expected_words for word in extract_content_words(answer_sentence))
    )


def _find_other_answer(answer_sentence: str, head: list[str], question: Question, vocabulary: Vocabulary) -> str | None:
    """Return the phrase in `answer_sentence` that clearly differs from `head`: both are numbers, or in the story.

    A phrase that the sentence describes in terms of `head` does not: "the box, which is in the hall" for "hall".
    """
    sentence = normalize_text(answer_sentence)
    if contains_phrase(sentence.partition(" which ")[2], " ".join(head)):
        return None
    words = vocabulary.find_unknown_words(_FIRST_CLAUSE_END.split(sentence, maxsplit=1)[0])
    phrase = " ".join(words)
    if not 0 < len(words) <= _MAX_PHRASE_WORDS or set(words) <= set(head) or contains_phrase(phrase, " ".join(head)):
        return None
    if len(words) == len(head) == 1 and all(word.isdigit() or word in _NUMBERS for word in (*words, *head)):
        return phrase
    is_in_story = contains_phrase(question.story, phrase) and contains_phrase(question.story, " ".join(head))
    return phrase if is_in_story and STOP_WORDS.isdisjoint(words) else None
