"""Split text into sentences. A title such as "Dr." never ends a sentence."""

import re

NOT_AFTER_TITLE = "".join(rf"(?<!\b{title}\.)" for title in ("Mr", "Mrs", "Ms", "Dr", "St"))

# Stored logs hold indices into `Puzzle.units`, which is split by this pattern. It must not change.
STORY_BOUNDARY = re.compile(rf"{NOT_AFTER_TITLE}(?:(?<=[.!?।؟])|(?<=[.!?][\"”’']))\s+(?![a-z])|(?<=[。！？])(?![”」])")
"""A sentence includes its closing quotation mark, and continues if the next word is in lower case."""

REPLY_BOUNDARY = re.compile(rf"{NOT_AFTER_TITLE}(?<=[.!?؟])\s+|(?<=[。！？।])")
"""A sentence ends at every terminator, because a model may start the next one in lower case."""

_CLAUSE_BOUNDARY = re.compile(r"(\b[a-z]+\)?)(?:, and|;(?: also,)?) (?=[A-Z])")
"""A conjunction before a name. After another name it is part of a list, as in "Ann, Bo, and Cy"."""


def restrict_boundary(boundary: re.Pattern[str], lookbehind: str) -> re.Pattern[str]:
    """Return a pattern that matches `boundary` only where the assertion `lookbehind` also matches."""
    return re.compile(f"(?:{lookbehind})(?:{boundary.pattern})")


def split_sentences(text: str, boundary: re.Pattern[str] = STORY_BOUNDARY) -> list[str]:
    """Return the non-empty sentences of `text`, split at each newline and at each match of `boundary`."""
    return [sentence for line in text.split("\n") for sentence in boundary.split(line) if sentence]


def split_clauses(sentence: str) -> list[str]:
    """Split `sentence` before each clause that starts with a name: "Ann left, and Bo stayed" has two clauses."""
    return _CLAUSE_BOUNDARY.sub("\\1\n", sentence).split("\n")
