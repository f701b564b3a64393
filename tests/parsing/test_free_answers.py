"""Tests for grading free text and lists. The replies are model-written and model-labelled."""

import pytest
from hypothesis import given, strategies as st

from picture_tom import Question, read_choice
from picture_tom.parsing.answers.free_text import grade_free_text
from picture_tom.parsing.answers.kinds import LIST, TEXT
from picture_tom.parsing.answers.people import parse_people

STORY = "Sally puts her ball in the box in the kitchen and leaves. Anne moves it to the basket. A red jar stands by."
CHINESE_STORY = "小明把球放在盒子里，然后离开了。小刚把球移到了篮子里。"
MILK_STORY = "Noor fills the pitcher with oat milk. A coworker swaps it for almond milk."
DIALOGUE = "Gianna: I must go.\nSara: Bye.\nJavier: I trained Bruno.\nAlondra: Hello.\nWill: Hi."


def build_question(answer, story=STORY, question="Where will Sally look for the ball?", **fields):
    return Question(id="q", cluster="c", story=story, question=question, options=(), answer=answer, **fields)


def build_list_question(answer="Javier, Sara", question="List all the characters who know this information.", **fields):
    return build_question(answer, DIALOGUE, question, asks_list=True, **fields)


@pytest.mark.parametrize("wrong", [(), ("basket",)], ids=["without `wrong`", "with `wrong`"])
@pytest.mark.parametrize("expected", ["box", "In the box.", "She will look in the box"])
@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        ("box", True),
        ("**Answer:** The Box.", True),
        ("Answer:\nin the box", True),
        ('{"answer": "box"}', True),
        ("Sally will look in the box, because she did not see Anne move it to the basket.", True),
        ("Thought: It is in the basket now. Answer: the box", True),
        ("Answer: the box, not the basket", True),
        ("Answer: the box in the kitchen", True),
        ("Answer: the box, where she left it\n\nThe ball is really in the basket.", True),
        ("It is in the basket, but she will look in the box.", True),
        ("Answer: basket. Wait, no, the box.", True),
        ("答案：box", True),
        ("Answer: basket", False),
        ("The ball was in the box. Sally will look in the basket.", False),
        ("Answer: the basket, not the box", False),
        ("Thought: She will look in the box.\nAnswer: the basket", False),
        ("Answer: A", None),
        ("Answer: the box or the basket", None),
        ("Answer: box and basket", None),
        ("Answer: box, basket", None),
        ("Answer: box/basket", None),
        ("Answer: box basket", None),
        ("Answer: box (or the attic)", None),
        ("Answer: the box and the attic", None),
        ("Answer: box\nAnswer: basket", None),
        ("Answer: not the box", None),
        ("Answer: under the box", None),
        ("Answer: anywhere but the box", None),
        ("Answer: somewhere other than the box", None),
        ("Answer: the box as well as the basket", None),
        ("Answer: She will look in the box, the basket", None),
        ("Answer: the shoe box", None),
        ("Answer: the boxer", None),
        ("Answer: where she left it", None),
        ("She will look in the box.\nAnswer: the attic\nThat is all.", None),
        ("Is it the box?", None),
        ("I cannot determine that.", None),
    ],
)
def test_free_text_is_correct_only_with_commitment(reply, verdict, expected, wrong):
    assert grade_free_text(reply, build_question(expected, wrong=wrong)) is verdict


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        ("Answer: Sally will look in the basket, which is located in the kitchen.", None),
        ("Answer: Sally will look in the basket, which Anne moved it to.", False),
    ],
)
def test_location_inside_the_expected_one_is_not_graded_incorrect(reply, verdict):
    assert grade_free_text(reply, build_question("kitchen")) is verdict


EITHER_OR_QUESTION = "Does Noor believe the pitcher contains oat milk or almond milk?"
BELIEF = "Noor believes the pitcher contains oat milk."


@pytest.mark.parametrize(
    ("question", "reply", "verdict"),
    [
        (build_question("red_jar"), "Answer: the jar", True),
        (build_question("jar"), "Answer: the red jar", True),
        (build_question("red jar"), "Answer: the blue jar", None),
        (build_question("box", "It is in the box, then in the toy box."), "Answer: the toy box", None),
        (build_question("Anne", question="Who does Sally think has the ball?"), "Answer: Anne has the ball.", True),
        (build_question("Anne", question="Who does Sally think has it?"), "Answer: Sally and Anne", None),
        (build_question("Anne's box"), "Answer: Sally's box", None),
        (build_question("before lunch"), "Answer: after lunch", None),
        (build_question("sad"), "Answer: She feels very sad.", True),
        (build_question("sad"), "Answer: happy and sad", None),
        (build_question("sad"), "Answer: unhappy", None),
        (
            build_question("Because of the noise, or so she says."),
            "Hmm.\nAnswer: because of the noise, or so she says",
            True,
        ),
        (build_question("3"), "Answer: three", True),
        (build_question("3"), "Answer: 13", False),
        (build_question("3"), "Answer: 3 or 4", None),
        (build_question("no"), "No, she had left the kitchen.", True),
        (build_question("no"), "Answer: Yes", False),
        (build_question("no"), "I have no idea.", None),
        (build_question("oat milk", MILK_STORY, EITHER_OR_QUESTION), "Answer: oat milk", True),
        (build_question("oat milk", MILK_STORY, EITHER_OR_QUESTION), "Answer: almond milk", False),
        (build_question("oat milk", MILK_STORY, EITHER_OR_QUESTION), "Answer: oat milk and almond milk", None),
        (build_question(BELIEF, MILK_STORY, EITHER_OR_QUESTION), "Answer: oat milk", True),
        (
            build_question(BELIEF, MILK_STORY, EITHER_OR_QUESTION),
            "Answer: Noor believes the pitcher contains soy milk.",
            None,
        ),
        (
            build_question(BELIEF, MILK_STORY, EITHER_OR_QUESTION),
            "Answer: Noor does not believe the pitcher contains oat milk.",
            None,
        ),
        (build_question("盒子", CHINESE_STORY, "小明会去哪里找球？"), "答案：小明会在盒子里找球。", True),
        (build_question("在盒子里", CHINESE_STORY, "小明会去哪里找球？"), "球现在在篮子里。\n答案：盒子", True),
        (build_question("盒子", CHINESE_STORY, "小明会去哪里找球？"), "答案：篮子", False),
        (build_question("盒子", CHINESE_STORY, "小明会去哪里找球？"), "答案：盒子或者篮子", None),
        (build_question("盒子", CHINESE_STORY, "小明会去哪里找球？"), "答案：盒子和篮子", None),
        (build_question("盒子", CHINESE_STORY, "小明会去哪里找球？"), "答案：不是盒子", None),
    ],
    ids=lambda value: value.answer if isinstance(value, Question) else None,
)
def test_free_text_edge_cases(question, reply, verdict):
    assert grade_free_text(reply, question) is verdict


def test_truncated_reasoning_is_no_answer():
    assert grade_free_text("Thought: so she will look in the box.", build_question("box"), truncated=True) is None
    assert parse_people("Answer: Javier, Sara", build_list_question(), truncated=True) is None


EXPECTED_NAMES = {"Javier", "Sara"}


@pytest.mark.parametrize("wrong", [(), ("Gianna", "Alondra", "Will")], ids=["without `wrong`", "with `wrong`"])
@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        ("Answer: Sara, Javier", True),
        ("javier and sara.", True),
        ("Answer: [Javier, Sara]", True),
        ('{"answer": ["Javier", "Sara"]}', True),
        ("Thought: Gianna and Alondra were away.\n**Answer:**\n- Javier (he said it)\n- Sara", True),
        ("The characters who know this information are:\n1. Javier\n2. Sara", True),
        ("Know:\n- Javier\n- Sara\nDo not know:\n- Gianna", True),
        ("Javier and Sara know, and Gianna does not.", True),
        ("Answer: Javier, Sara, but not Gianna", True),
        ("Answer: Javier and Sara, because Gianna had left.", True),
        ("Answer: Javier, Sara\n\nGianna came back once they had finished, and will hear of Bruno.", True),
        ("Answer: Nobody except Javier and Sara", True),
        ("Answer: Only Javier and Sara, and no one else.", True),
        ("答案：Javier、Sara", True),
        ("1. **Javier** - he said it\n2. **Sara** - she was there", True),
        ("Answer: Javier", False),
        ("Answer: Javier, not Sara", False),
        ("Answer: Javier, Sara, Gianna", False),
        ("Answer: Javier, Sara, Bob", False),
        ("Answer:\nJavier\nSara\nGianna", False),
        ("Answer: nobody", False),
        ("Answer: Javier or Sara", None),
        ("Answer: Javier, Sara, etc.", None),
        ("Answer: Javier, Sara (Gianna)", None),
        ("Answer: Gianna\nAnswer: Javier, Sara", None),
        ("Answer: Javier, Sara and maybe Gianna", None),
        ("Answer: Javier, Sara (and possibly Gianna)", None),
        ("Answer: Javier, Sara. Wait, Gianna too.", None),
        ("Answer: Javier, Sara. Sara does not know.", None),
        ("Javier spoke to Sara. Then Gianna came in.", None),
        ("I don't know.", None),
    ],
)
def test_list_is_correct_only_with_exactly_the_expected_people(reply, verdict, wrong):
    answer = LIST.grade_reply(reply, build_list_question(wrong=wrong), False)
    assert (answer and answer.is_correct) is verdict


@pytest.mark.parametrize(
    ("question", "reply", "names"),
    [
        (build_list_question(wrong=("Gianna",)), "Answer: Everyone except Gianna", EXPECTED_NAMES),
        (build_list_question(wrong=("Gianna",)), "Answer: everyone", {*EXPECTED_NAMES, "Gianna"}),
        (build_list_question(), "Answer: everyone", None),
        (build_list_question(wrong=("Gianna",)), "Answer: javier, sara and gianna", {*EXPECTED_NAMES, "Gianna"}),
        (build_list_question(), "Answer: javier, sara and gianna", None),
        (build_list_question("nobody", wrong=("Sara",)), "Answer: No one.", set()),
        (build_list_question("Ann", wrong=("Anna", "Mary Ann")), "Answer: Anna, Mary Ann", {"Anna", "Mary Ann"}),
        (build_list_question("Liam Johnson", wrong=("Ethan Johnson",)), "Answer: Liam", {"Liam Johnson"}),
        (build_list_question("Sara", wrong=("Will",)), "Answer: Sara will know", {"Sara"}),
        (
            build_list_question("Gianna", "Who does not know?", wrong=("Sara",)),
            "Gianna does not know, but Sara knows.",
            {"Gianna"},
        ),
        (
            build_list_question("小明, 小红", "谁知道？", wrong=("小刚",)),
            "答案：小红和小明知道，小刚不知道。",
            {"小明", "小红"},
        ),
    ],
)
def test_list_edge_cases(question, reply, names):
    parsed = parse_people(reply, question)
    assert (parsed if parsed is None else set(parsed)) == names


PEOPLE = ["Javier", "Sara", "Gianna", "Alondra", "Will"]
NAME_LISTS = st.lists(st.sampled_from(PEOPLE), min_size=1, unique=True)


@given(NAME_LISTS, NAME_LISTS, st.sampled_from([", ", " and ", "\n- ", "; ", "、"]), st.booleans())
def test_list_is_correct_only_if_sets_are_equal(expected, actual, separator, has_roster):
    question = build_list_question(", ".join(expected), wrong=tuple(set(PEOPLE) - set(expected)) if has_roster else ())
    answer = LIST.grade_reply(f"Answer: {separator.join(actual)}", question, False)
    assert bool(answer and answer.is_correct) == (set(actual) == set(expected))


FRAGMENTS = ["Answer: ", "the box", "the basket", " or ", " and ", ", ", ". ", "\n", "not ", "she will look in ", "so "]


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=7).map("".join))
def test_free_text_is_no_more_lenient_than_multiple_choice(reply):
    if grade_free_text(reply, build_question("box", wrong=("basket",))):
        assert read_choice(reply, ["box", "basket"]) == 0


@given(st.text(max_size=40), st.text(max_size=12))
def test_grading_accepts_arbitrary_text(reply, expected):
    for kind, question in ((TEXT, build_question(expected)), (LIST, build_list_question(expected, wrong=("Gianna",)))):
        answer = kind.grade_reply(reply, question, False)
        assert answer is None or answer.text
