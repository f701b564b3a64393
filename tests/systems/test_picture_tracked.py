"""The `picture_tracked` method, with scripted records."""

import json
import re

import pytest
from hypothesis import given, strategies as st
from loopback import Reply
from method_harness import PACK, SAMPLE_QUESTION, build_sample_question, build_sequence_script, get_answer, run_attempt
from recording import build_true_records, format_records, format_story_records
from running import get_metrics, run_questions

from picture_tom.benchmarks.generated import questions
from picture_tom.parsing.steps.records import (
    build_events_schema,
    build_mental_events_schema,
    parse_absences,
    parse_changes,
    parse_events,
)
from picture_tom.question import number_lines
from picture_tom.world.belief import collect_evidence
from picture_tom.world.certified_stories import draw_story_pair
from picture_tom.world.seeded_random import SeededRandom
from picture_tom.world.tracking import track_changes, track_events
from picture_tom.world.wording import format_location_question, format_story

RECORDS = ["Ann|enters|den", "Bo|enters|den", "Ann|moves|fig|tin", "Ann|leaves", "Bo|moves|fig|jar"]
NARRATIVE_QUESTION = build_sample_question(
    style="narrative", story="Ann left a fig in the tin. While she was out, Bo hid it in the jar."
)
NESTED_QUESTION = NARRATIVE_QUESTION.model_copy(update={"believers": ("Bo", "Ann")})
DIALOGUE_LINES = ["Ann: I must dash.", "Bo: I won a fig.", "Cy: Well done.", "Ann: Back again.", "Bo: Hello."]


def build_change(new_state="in the jar", old_state="in the tin", thing="fig", **people):
    return {"thing": thing, "before": old_state, "after": new_state, "people": people}


def serialize_changes(*change_records):
    return json.dumps({"changes": change_records})


def run_tracked_method(question, *replies):
    return run_attempt("picture_tracked", question, build_sequence_script(*replies))


def get_step_kinds(attempt):
    return [step.kind for step in attempt.steps]


def test_correct_records_give_correct_belief_in_one_call_without_question():
    belief_questions = [question for question in questions(200) if question.believers]
    assert {len(question.believers) for question in belief_questions} == {1, 2, 3, 4}
    for question in belief_questions:
        attempt = run_tracked_method(question, build_true_records(question))
        assert (get_answer(attempt), get_step_kinds(attempt)) == (question.answer, ["tracked_events"])
        assert question.question not in attempt.client.calls[0].prompt


@pytest.mark.parametrize("order", range(1, 7))
def test_correct_records_give_correct_belief_in_stories_with_secrets_and_lies(order):
    mechanisms = ("absence", "secret", "distraction", "public_claim", "private_claim", "belief_claim")
    for seed in range(10):
        rng = SeededRandom(f"tracked/{seed}")
        pair = draw_story_pair(rng, order, order + 2, 30, mechanisms)
        for story in (pair.certified, pair.control):
            question = build_sample_question(
                story=number_lines(format_story(story.events, rng.draw_item)),
                question=format_location_question(pair.believers, pair.item),
                options=pair.options,
                answer=story.answer,
                believers=pair.believers,
            )
            attempt = run_tracked_method(question, format_story_records(story.events, question.units))
            assert (get_answer(attempt), get_step_kinds(attempt)) == (story.answer, ["tracked_mental_events"])


@pytest.mark.parametrize(
    ("extra_records", "believers", "expected_location"),
    [
        ([], ["Ann"], "tin"),
        (["Ann|enters|den"], ["Ann"], "tin"),
        (["Ann|notices|fig"], ["Ann"], "jar"),
        (["Ann|notices|fig"], ["Bo", "Ann"], "tin"),
        (["Ann|notices|mouse"], ["Ann"], "tin"),
        (["Ann|enters|den", "Ann|moves|fig|bag", "Bo|misses|the fig"], ["Bo"], "jar"),
        (["Bo|tells|Ann|fig|bag"], ["Ann"], "bag"),
        (["Bo|tells|Cy+Ann|fig|bag", "Cy|leaves"], ["Ann", "Cy"], "bag"),
        (["Bo|tells|Ann|about|fig"], ["Ann"], "tin"),
        (["Bo|tells|Ann|fig|bag; fig|is|bag"], ["Bo"], "jar"),
        (["Bo|leaves", "Ann|tells|everyone|fig|bag"], ["Bo"], "jar"),
        (["Bo|tells|Cy|fig|bag"], ["Ann"], "tin"),
        (["Ann|enters|den", "Bo|tells|the cook|fig|bag"], ["Ann"], "tin"),
        (["Ann|enters|den", "Bo|tells|out loud|fig|bag"], ["Ann"], "bag"),
        (["Ann|enters|den", "Bo|tells|the den|fig|bag"], ["Ann"], "bag"),
        (["Ann|enters|den", "Bo|tells|everyone except Cy and Ann|fig|bag"], ["Ann"], "tin"),
        (["Bo|tells|nobody but Ann|fig|bag"], ["Ann"], "bag"),
        (["Ann|enters|den", "Bo|tells|all but Cy|fig|bag"], ["Ann"], "bag"),
        (["Bo|tells|Cy|fig|bag", "Ann|spies"], ["Ann"], "bag"),
        (["Bo|tells|Cy|fig|bag", "Ann|spies"], ["Bo", "Ann"], "tin"),
        (["Bo|tells|Ann|fig|bag", "Ann|doubts"], ["Ann"], "tin"),
        (["Bo|tells|Ann|fig|bag", "Ann|distracted"], ["Ann"], "tin"),
        (["Bo|tells|Ann|fig|bag", "Ann|distracted"], ["Bo", "Ann"], "bag"),
        (["Bo|tells|Ann|Cy|thinks|fig|bag"], ["Ann"], "tin"),
        (["Bo|tells|Ann|Cy|thinks|fig|bag"], ["Ann", "Cy"], "bag"),
        (["Bo|forgets|fig"], ["Bo"], "tin"),
    ],
)
def test_belief_follows_perception_and_communication(extra_records, believers, expected_location):
    timeline = track_events(
        parse_events(format_records(RECORDS + extra_records), len(RECORDS + extra_records)), believers
    )
    assert (
        collect_evidence([observation for _, observation in timeline], believers, "fig", trusting=True)[-1].container
        == expected_location
    )


@pytest.mark.parametrize("line_format", ["{}. {}", "**{}.** `{}`", "- {}: {}", "{} {}"])
def test_plain_text_records_parse_like_json(line_format):
    lines = "\n".join(line_format.format(number, record) for number, record in enumerate(RECORDS, 1))
    assert parse_events(f"Here they are:\n{lines}", 5) == parse_events(format_records(RECORDS), 5) is not None


@pytest.mark.parametrize(
    ("question", "reply"),
    [
        (SAMPLE_QUESTION, format_records([*RECORDS[:3], "Ann|quits|den", RECORDS[4]])),
        (SAMPLE_QUESTION, "I would say the tin."),
        (SAMPLE_QUESTION, format_records([*RECORDS[:4], "Bo|unsupported"])),
        (SAMPLE_QUESTION, format_records([*RECORDS[:4], "Bo|other"])),
        (SAMPLE_QUESTION, format_records([*RECORDS[:3], "Bo|other", RECORDS[4]])),
        (SAMPLE_QUESTION, format_records([*RECORDS[:4], "Ann|moves|fig|jar"])),
        (SAMPLE_QUESTION, format_records([*RECORDS[:4], f"{RECORDS[4]}; Ann|spies; Ann|distracted"])),
        (NARRATIVE_QUESTION, serialize_changes(build_change(Ann="was misled"))),
        (NARRATIVE_QUESTION, serialize_changes(build_change(Ann="none of these"))),
        (NESTED_QUESTION, serialize_changes(build_change(Ann="found out later", Bo="made the change"))),
        (build_sample_question(believers=("Cy",)), format_records(RECORDS)),
        (NARRATIVE_QUESTION, serialize_changes(build_change(Bo="made the change"))),
        (NARRATIVE_QUESTION, serialize_changes(build_change(Ann="was it"))),
        (NARRATIVE_QUESTION, serialize_changes(build_change("in the tin", Ann="saw it"))),
        (NARRATIVE_QUESTION, serialize_changes(build_change("in bed", "on a shelf", "map", Ann="was elsewhere"))),
    ],
)
def test_unusable_records_fall_back_to_picture(question, reply):
    attempt = run_tracked_method(question, reply, "Ann missed the move.", "Answer: A. tin")
    assert get_step_kinds(attempt)[1:] == ["knowledge", "answer"] and attempt.steps[0].fell_back


@pytest.mark.parametrize(
    ("record", "is_valid"),
    [
        *((record, True) for record in RECORDS),
        ("Bo|tells|Ann|Cy|thinks|fig|bag", True),
        ("Bo|tells|Ann|about|taxes; Cy|notices|fig", True),
        ("Bo|tells|Ann|fig", False),
        ("Bo|moves|fig", False),
        ("Bo|hums", False),
    ],
)
def test_schema_accepts_only_complete_records(record, is_valid):
    assert bool(re.search(build_events_schema(1)["properties"]["1"]["pattern"], record)) == is_valid


@pytest.mark.parametrize(
    "sentence", ["Ann exited the den, and Bo moved the fig to the jar.", "Ann exited; also, Bo put the fig in the jar."]
)
def test_each_clause_gets_its_own_record(sentence):
    question = build_sample_question(story=number_lines([*SAMPLE_QUESTION.units[:3], sentence]))
    attempt = run_tracked_method(question, format_records(RECORDS))
    assert "\n5 Bo " in attempt.client.calls[0].prompt.rpartition("Story:")[2]
    assert (get_answer(attempt), attempt.steps[0].kept) == ("tin", [0, 1, 2, 3])


def run_with_replaced_line(index, line, record):
    """Run the sample question with `line` and its `record` at `index`, and with replies for a fallback."""
    lines, records = list(SAMPLE_QUESTION.units), list(RECORDS)
    lines[index], records[index] = line, record
    question = build_sample_question(story=number_lines(lines))
    return run_tracked_method(question, format_records(records), "Ann missed the move.", "Answer: B. jar")


@pytest.mark.parametrize(
    ("index", "line", "record"),
    [
        (1, "Bo joined Ann in the den.", "Bo|enters|den"),
        (2, "The fig was put in the tin by Ann.", "fig|is|tin"),
        (2, "The tin held the fig.", "tin|is|fig"),
        (2, "The tin received the fig from Ann.", "the tin|is|place or state"),
    ],
)
def test_omission_that_the_line_resolves_does_not_fall_back(index, line, record):
    attempt = run_with_replaced_line(index, line, record)
    assert (get_step_kinds(attempt), get_answer(attempt)) == (["tracked_events"], "tin")


@pytest.mark.parametrize(
    ("index", "line", "record"),
    [
        (2, "The tin stood next to the fig.", "tin|is|next to the fig"),
        (2, "The tin did not hold the fig.", "tin|is|empty"),
        (2, "Bo put the fig in the tin while Ann slept.", "Bo|moves|fig|tin"),
        (3, "Cy and Ann left the den.", "Cy|leaves"),
        (4, "The fig was put in the jar by Ann.", "fig|is|jar"),
    ],
)
def test_omission_that_may_change_the_belief_falls_back(index, line, record):
    assert run_with_replaced_line(index, line, record).steps[0].fell_back


def test_list_of_names_is_not_split_into_clauses():
    question = build_sample_question(
        story=number_lines(["Ann, Cy, and Bo entered the den.", *SAMPLE_QUESTION.units[1:]])
    )
    assert question.story in run_tracked_method(question, format_records(RECORDS)).client.calls[0].prompt


def test_open_question_without_a_recorded_object_is_answered_from_perceived_lines():
    question = build_sample_question(
        story=number_lines(["Ann entered the den.", "Ann lit the lamp.", "Ann left.", "Bo waited in the hall."]),
        question="In which room will Ann look for the lamp?",
        options=(),
        answer="den",
    )
    story_records = format_records(["Ann|enters|den", "Ann|other", "Ann|leaves", "Bo|enters|hall"])
    attempt = run_tracked_method(question, story_records, "Answer: den")
    prompt = attempt.client.calls[1].prompt
    assert get_step_kinds(attempt)[1:] == ["answer"] and "Ann lit the lamp." in prompt and "hall" not in prompt


def test_records_keyed_by_their_lines_parse_like_numbered_ones():
    lines = ['Ann came in; she said "hi|is|bye".', *SAMPLE_QUESTION.units[1:]]
    keys = build_mental_events_schema(lines)["required"]
    assert keys[1] == "2 Bo entered the den."
    reply = json.dumps(dict(zip(keys, RECORDS, strict=True)))
    assert parse_events(reply, 5) == parse_events(format_records(RECORDS), 5) is not None


def test_example_in_prompt_matches_its_schema():
    """A small model writes nonsense if the schema forces keys of another form than the example's."""
    example = json.loads(re.search(r'\{"1 .*\}', PACK.render("tracked_mental_events", "events", {"story": ""}))[0])
    properties = build_mental_events_schema([key.split(" ", 1)[1] for key in example])["properties"]
    assert list(properties) == list(example)
    assert all(re.search(properties[key]["pattern"], record) for key, record in example.items())


def test_unambiguous_verb_synonyms_are_parsed():
    synonym_records = [
        "Ann|entered|den",
        "Bo|Arrives|den",
        "Ann|puts|fig|tin",
        "Ann|exits|den",
        RECORDS[4],
        "Bo|hums|tune",
        "Bo|naps",
    ]
    assert (
        parse_events(format_records(synonym_records), 7)
        == parse_events(format_records([*RECORDS, "Bo|other", "Bo|other"]), 7)
        is not None
    )


@pytest.mark.parametrize(
    ("change_records", "expected_location"),
    [
        ([build_change(Ann="was elsewhere")], "tin"),
        ([build_change(Ann="Found out later.")], "jar"),
        ([build_change(Ann="saw it in secret")], "jar"),
        ([build_change(Ann="did not believe it")], "tin"),
        ([build_change(thing="the fig", Ann="forgot it")], "tin"),
        ([build_change(Ann="saw it"), build_change("in the tin", "in the jar", Ann="did not notice")], "jar"),
        ([build_change(Ann="did not notice"), build_change("in the jar", "on a shelf", "map", Ann="saw it")], "tin"),
    ],
)
def test_narrative_is_parsed_as_changes(change_records, expected_location):
    attempt = run_tracked_method(NARRATIVE_QUESTION, f"```json\n{serialize_changes(*change_records)}\n```")
    assert '{"Ann": "how"}' in (prompt := attempt.client.calls[0].prompt) and NARRATIVE_QUESTION.question not in prompt
    assert (get_answer(attempt), len(attempt.steps)) == (expected_location, 1)
    assert f"Ann takes this to be true of the fig: in the {expected_location}." in attempt.state.messages[-1].text


@pytest.mark.parametrize(("awareness", "expected_location"), [("saw it", "jar"), ("saw it in secret", "tin")])
def test_nested_belief_excludes_secret_observation(awareness, expected_location):
    attempt = run_tracked_method(NESTED_QUESTION, serialize_changes(build_change(Ann=awareness, Bo="made the change")))
    assert (get_answer(attempt), len(attempt.steps)) == (expected_location, 1)


def run_awareness_question(text, believer, options):
    question = build_sample_question(
        story=number_lines(["Ann and Bo entered the den.", "Bo told Cy in private about the taxes."]),
        question=text,
        options=options,
        answer=options[0],
        believers=(believer,),
    )
    return run_tracked_method(
        question, format_records(["Ann and Bo|enters|den", "Bo|tells|Cy|about|taxes"]), "Answer: A"
    )


@pytest.mark.parametrize(
    ("believer", "options", "expected_answer"),
    [
        ("Cy", ("yes", "no"), "yes"),
        ("Cy", ("No", "Yes"), "Yes"),
        ("Ann", ("yes", "no"), "no"),
        ("Ann", ("knows about it", "does not know about it"), "does not know about it"),
    ],
)
def test_code_answers_whether_someone_knows_about_a_line(believer, options, expected_answer):
    attempt = run_awareness_question(f"Does {believer} know about the tax? ({' / '.join(options)})", believer, options)
    assert (get_answer(attempt), len(attempt.steps)) == (expected_answer, 1)


@pytest.mark.parametrize(
    ("believer", "expected_text"), [("Cy", "Cy saw or heard"), ("Ann", "Ann neither saw nor heard")]
)
def test_awareness_question_cites_best_matching_sentence(believer, expected_text):
    attempt = run_awareness_question(f"Does {believer} know about the tax?", believer, ("yes", "no"))
    assert attempt.perspective.startswith(expected_text) and attempt.perspective.endswith("about the taxes.")


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("Does Ann not know about the tax?", ("yes", "no")),
        ("Does Ann pretend to know about the tax?", ("yes", "no")),
        ("Does Ann know about the tax refund?", ("yes", "no")),
        ("Did Ann know about the tax before?", ("yes", "no")),
        ("Is Ann unaware of the tax?", ("yes", "no")),
        ("Does Ann know about the tax?", ("yes", "no", "cannot tell")),
        ("Does Ann know about the tax?", ("yes", "partly")),
    ],
)
def test_model_answers_other_awareness_questions_from_best_matching_line(text, options):
    prompt = run_awareness_question(text, "Ann", options).client.calls[1].prompt
    assert "Ann neither saw nor heard this, and so does not know about it: Bo told Cy" in prompt


@pytest.mark.parametrize(
    "question",
    [
        NARRATIVE_QUESTION.model_copy(
            update={"options": ("Ann will go and open up the tin", "Ann will go and open up the jar")}
        ),
        NARRATIVE_QUESTION.model_copy(update={"options": ("not in the tin", "in the jar")}),
        NARRATIVE_QUESTION.model_copy(update={"options": ()}),
        NARRATIVE_QUESTION.model_copy(update={"question": "Where does Ann think the fig was at the beginning?"}),
        NARRATIVE_QUESTION.model_copy(update={"options": ("sad", "glad"), "style": "unexpected_event"}),
    ],
)
def test_model_answers_when_belief_matches_no_simple_option(question):
    attempt = run_tracked_method(question, serialize_changes(build_change(Ann="was elsewhere")), "Answer: A")
    prompt, missed_sentence = attempt.client.calls[1].prompt, "Ann does not know of this change: in the jar."
    assert "Ann takes this to be true of the fig: in the tin." in prompt and missed_sentence in attempt.perspective
    assert (missed_sentence in prompt) == (question.story in prompt) == (question.style == "narrative")


def test_question_about_feelings_is_answered_from_the_story():
    question = NARRATIVE_QUESTION.model_copy(update={"question": "How does Ann feel?", "options": ("sad", "glad")})
    attempt = run_tracked_method(question, "Answer: A")
    assert get_step_kinds(attempt) == ["answer"] and question.story in attempt.client.calls[0].prompt


def test_missed_dialogue_is_replaced_by_gap_marker():
    question = build_sample_question(style="dialogue", story="\n".join(DIALOGUE_LINES))
    attempt = run_tracked_method(
        question, '{"absences": [{"who": "Ann", "away after line": 2, "back at line": 5}]}', "Answer: A"
    )
    assert attempt.steps[0].kept == [0, 3, 4]
    assert "won a fig" not in (prompt := attempt.client.calls[1].prompt) and prompt.count("[A gap: Ann") == 1


def test_dialogue_has_no_gap_marker_if_question_is_about_a_heard_line():
    question = build_sample_question(
        style="dialogue", story="\n".join(DIALOGUE_LINES), question="Why did Ann dash off?"
    )
    attempt = run_tracked_method(
        question, '{"absences": [{"who": "Ann", "away after line": 2, "back at line": 5}]}', "Answer: A"
    )
    prompt = attempt.client.calls[1].prompt
    assert "won a fig" not in prompt and "gap" not in prompt and "question:\nAnn: I must dash." in prompt


@pytest.mark.parametrize(("model", "constrained"), [("vllm/local", True), ("openai/gpt-3.5-turbo", False)])
def test_questions_on_one_story_share_records(model, constrained, server):
    server.script = lambda _: format_records(RECORDS)
    second_question = build_sample_question(
        id="bo", question="Where will Bo look for the fig?", believers=("Bo",), answer="jar"
    )
    log = run_questions("picture_tracked", SAMPLE_QUESTION, second_question, model=model, extra_body={"top_k": 5})
    [request] = server.requests
    assert get_metrics(log)["accuracy"] == 1 and request["top_k"] == 5
    assert ('"pattern"' in json.dumps(request.get("response_format"))) == constrained


def test_truncated_records_fall_back_and_are_counted(server):
    server.script = build_sequence_script(Reply(format_records(RECORDS), "length"), "Ann missed it.", "Answer: tin")
    assert get_metrics(run_questions("picture_tracked", SAMPLE_QUESTION))["fell_back"] == 1


REPLY_FRAGMENTS = st.sampled_from(
    [
        *RECORDS,
        *'{}[]":,;|\n12',
        "Bo|tells|Ann|fig|x",
        "|thinks",
        "Ann|misses|fig",
        "Ann|spies",
        "Ann|doubts",
        '"changes"',
        json.dumps(build_change(Ann="saw it")),
        "fig|is|den",
    ]
)


@given(st.lists(REPLY_FRAGMENTS | st.text(max_size=4), max_size=30).map("".join))
def test_arbitrary_reply_parses_without_exception(reply):
    parse_absences(reply)
    track_changes(parse_changes(reply) or (), ["Ann"])
    times = [time for time, _ in track_events(parse_events(reply, 1) or (), ["Ann"])]
    assert times == sorted(times)
