"""Match names against text and against other names. All name matching is in this module.

Synonyms, such as "mother" and "Mum", are not matched.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from picture_tom.parsing.words import UNSPACED_SCRIPTS, compile_pattern, normalize_text, tokenize

_MAX_NAME_CHARS = 200
_DETERMINER = compile_pattern(r"^\W*(?:the|an?|his|her|their|my|our|your) (?=\W*\w)")
_OWNER_FIRST = compile_pattern(r"(?P<owner>.+)(?:'s |(?<=s)' |的)(?P<head>.*\w.*)")
_OWNER_LAST = compile_pattern(r"(?P<head>.+?) of (?P<owner>.+)")
_UNSPACED_CHARACTER = re.compile(f"[{UNSPACED_SCRIPTS}]")
_POSSESSIVE = compile_pattern(r"'s\b")
_BRACKET = re.compile(r"[()\[\]]")
_NAME_SEPARATOR = compile_pattern(r"[,;&+、，]| and ")


class _ParsedName(NamedTuple):
    """A name split at its possessive: "Wren's aunt" has the head "aunt" and the owner "Wren"."""

    head: str
    owner: str

    def is_compatible(self, other: _ParsedName) -> bool:
        """Return whether one name only extends the other: "aunt" and "Wren's aunt", or "Wren" and "Wren Okoro"."""
        return _is_either_substring(self.head, other.head) and _is_either_substring(self.owner, other.owner)


def match_person(name: str, people: Iterable[str]) -> list[str]:
    """Return the entries of `people` that refer to `name`, ignoring case, punctuation and a leading determiner.

    If no entry is equal to `name`, a longer or shorter form matches, provided that only one person has such a form.
    """
    if not (forms := _parse_name(name)):
        return []
    forms_by_entry = {entry: entry_forms for entry in people if (entry_forms := _parse_name(entry))}
    if exact_matches := [entry for entry, entry_forms in forms_by_entry.items() if entry_forms[0] == forms[0]]:
        return exact_matches
    partial_matches = [
        entry
        for entry, entry_forms in forms_by_entry.items()
        if any(entry_form.is_compatible(form) for entry_form in entry_forms for form in forms)
    ]
    return partial_matches if len({forms_by_entry[entry][0] for entry in partial_matches}) == 1 else []


def build_alias_index(people: Sequence[str], stop_words: frozenset[str]) -> dict[str, int]:
    """Map each case-folded full name, and each first or last name that is unique, to its index in `people`."""
    names = [normalize_text(name) for name in people]
    full_names = {name.casefold(): index for index, name in enumerate(names)}
    parts = [(part, index) for index, name in enumerate(names) if "'" not in name for part in name.split()]
    counts = Counter(part.casefold() for part, _ in parts)
    short_names = {
        part.casefold(): index
        for part, index in parts
        if counts[part.casefold()] == 1
        and len(part) > (1 if part.istitle() else 3)  # "Bo" is a name, but "de" and "van" are particles
        and part.isalpha()
        and part.casefold() not in stop_words
    }
    return short_names | full_names


def find_names(text: str, names: Iterable[str], *, skip_possessives: bool = False) -> list[re.Match[str]]:
    """Return the whole-word, case-insensitive occurrences of `names` in `text`, in order: "Ann" is not in "Anna".

    Of overlapping occurrences, the leftmost and then the longest is returned. `skip_possessives` excludes "Ann's".
    """
    candidates = [match for name in names if name for match in compile_pattern(re.escape(name)).finditer(text)]
    matches: list[re.Match[str]] = []
    for match in sorted(candidates, key=lambda match: (match.start(), -match.end())):
        start, end = match.span()
        if (matches and start < matches[-1].end()) or (skip_possessives and _POSSESSIVE.match(text, end)):
            continue
        if not (
            _is_same_word(text[start - 1 : start], text[start]) or _is_same_word(text[end : end + 1], text[end - 1])
        ):
            matches.append(match)
    return matches


def find_spelling(text: str, name: str) -> str | None:
    """Return `name` in the letter case that `text` uses for it, or None if `text` does not contain it as a word."""
    spellings = {match[0] for match in find_names(text, [name])}
    return next((form for form in (name, name.title(), name.lower(), name.upper()) if form in spellings), None)


def contains_person(text: str, name: str) -> bool:
    """Return whether `text` contains every part of `name`: "Wren's aunt" needs both "Wren" and "aunt"."""
    words = _pad_words(text)
    return any(person.head in words and person.owner in words for person in _parse_name(name)[:1])


def split_names(group: str) -> list[str]:
    """Return the names in `group`, which is a list such as "Tariq, Wren and the cook"."""
    return [name.strip() for name in _NAME_SEPARATOR.split(group) if name.strip()]


def contains_phrase(text: str, phrase: str) -> bool:
    """Return whether `text` contains `phrase` as whole words: "den" is not in "garden"."""
    return bool(words := _pad_words(phrase)) and words in _pad_words(text)


def _parse_name(name: str) -> list[_ParsedName]:
    """Return the parsed `name`, followed by any alias that it gives in brackets."""
    forms = []
    for part in _BRACKET.split(normalize_text(name[:_MAX_NAME_CHARS])):
        possessive = _OWNER_FIRST.fullmatch(part) or _OWNER_LAST.fullmatch(part)
        head, owner = (possessive["head"], possessive["owner"]) if possessive else (part, "")
        forms.append(_ParsedName(_pad_words(_DETERMINER.sub("", head)), _pad_words(_DETERMINER.sub("", owner))))
    return [form for form in forms if form.head]


def _pad_words(text: str) -> str:
    """Return the words of `text` with a space on both sides of each, so that `in` matches whole words."""
    return "".join(f" {word} " for word in tokenize(text))


def _is_either_substring(first: str, second: str) -> bool:
    return first in second or second in first


def _is_same_word(neighbor: str, boundary_character: str) -> bool:
    """Return whether `neighbor` continues the word or number that starts or ends with `boundary_character`."""
    if not neighbor or _UNSPACED_CHARACTER.search(neighbor + boundary_character):
        return False
    return unicodedata.category(neighbor)[0] in "LM" or (neighbor + boundary_character).isdigit()
