"""The schema of our scores in a log."""

from collections.abc import Container, Mapping
from typing import Literal, TypedDict, cast

from inspect_ai.log import EvalSampleSummary
from inspect_ai.scorer import CORRECT, INCORRECT, Score

from picture_tom._compat.readers import StoredScore, StoredSummary
from picture_tom.stats.metrics import Cost, Mark

SCORER = "committed_choice"
UNFINISHED = "unfinished"
UNDECIDED = "no_commitment"
"""The reason in the score of a complete reply from which no answer was parsed."""

PARSER_VERSION = 3
"""Increase it with any change that can grade a stored reply differently, so that older scores are computed again."""


class ScoreMetadata(TypedDict, total=False):
    """A score's metadata. A solver that calls the model directly records no steps, and so no cost."""

    run: int
    parser_version: int
    """Absent in version 1."""
    truncated: bool
    classes: list[str | None]
    places: list[int | None]
    """The index of the chosen option as shown, the index of the correct option, and the option count."""
    credit: float
    """Partial credit from a benchmark's own grading rule."""
    judged: bool
    """Whether the judge decided the reply."""
    judge_unreadable: bool
    """Whether the judge was called and gave no verdict."""
    lost_to: Literal["max_tokens", "context"]
    temperature_not_sent: bool
    seed_not_sent: bool
    resampled: bool
    fell_back: bool
    calls: int
    input_tokens: int
    output_tokens: int
    billed_calls: int
    billed_tokens: int
    unreadable_steps: int


def get_score_metadata(score: Score | StoredScore) -> ScoreMetadata:
    return cast(ScoreMetadata, score.metadata or {})


def get_parser_version(score: Score | StoredScore) -> int:
    return get_score_metadata(score).get("parser_version", 1)


def list_dropped_settings(metadata_keys: Container[str]) -> list[str]:
    """Return the sampling settings that the provider dropped, according to a score's `metadata_keys`."""
    return [name for name in ("temperature", "seed") if f"{name}_not_sent" in metadata_keys]


def build_unfinished_score(run: int) -> Score:
    """Build the score of a sample in `run` that an outage or a limit stopped. Metrics omit unscored samples."""
    explanation = "No result: an error or a limit stopped this sample before it could be marked."
    return Score(value=INCORRECT, reason=UNFINISHED, explanation=explanation, metadata={"run": run})


def get_latest_score[AnyScore](scores: Mapping[str, AnyScore] | None, scorer: str = SCORER) -> AnyScore | None:
    """Return the last of `scores` by `scorer`. `inspect score --action append` adds a number to each later name."""
    latest = None
    for name, score in (scores or {}).items():
        if name.rstrip("0123456789") == scorer:
            latest = score
    return latest


def get_finished_score(summary: EvalSampleSummary | StoredSummary) -> Score | StoredScore | None:
    """Return the score of `summary` if the sample ended in an answer or in the model's own failure."""
    scores: Mapping[str, Score | StoredScore] | None = summary.scores
    score = get_latest_score(scores)
    return score if score and score.reason != UNFINISHED and summary.error is None else None


def to_mark(score: Score | StoredScore, cluster: str, summary: StoredSummary | None = None) -> Mark:
    """Convert `score` to a `Mark` in `cluster`. If the score records no cost, take it from `summary`."""
    metadata = get_score_metadata(score)
    if "calls" in metadata or summary is None:
        tokens = metadata.get("input_tokens", 0) + metadata.get("output_tokens", 0)
        cost = Cost(metadata.get("calls", 0), tokens, metadata.get("billed_calls", 0), metadata.get("billed_tokens", 0))
    else:
        calls = summary.turn_count or 0
        tokens = sum(usage.total_tokens for usage in summary.model_usage.values())
        cost = Cost(calls, tokens, calls, tokens)
    classes, indices = metadata.get("classes"), metadata.get("places")
    return Mark(
        metadata.get("run", 1),
        cluster,
        score.value == CORRECT,
        score.answer,
        score.reason,
        metadata.get("truncated", False),
        (str(classes[0]), classes[1]) if classes else None,
        cost,
        cast("tuple[int | None, int, int]", tuple(indices)) if indices else None,
        metadata.get("credit"),
        metadata.get("judged", False),
    )
