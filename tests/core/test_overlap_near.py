import random
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kiln_workbench.core.overlap import index, near
from kiln_workbench.core.overlap.links import similar_rows
from kiln_workbench.core.overlap.prompts import fold
from kiln_workbench.core.overlap.words import encode
from tests.core.overlap_cases import (
    INSTRUCTION,
    chat,
    chunked,
    components,
    flagged,
    pairs,
    sums,
    train_and_holdout,
    with_words_changed,
)

BAKER = (
    "A baker makes 48 rolls every morning and sells them in bags of six. On Monday she keeps two bags for her "
    "neighbours. How many bags are left for the shop that day?"
)
CHINESE = "小明每天早上骑自行车去学校,路上要经过一座石桥和两个路口。请问他一个星期一共要经过多少个路口?"
CODE = """def merge(left, right):
    merged = []
    while left and right:
        smaller = left if left[0] <= right[0] else right
        merged.append(smaller.pop(0))
    return merged + left + right"""
SHORT = "How do I reset my password?"
OTHERS = [
    "Which planet has the most moons?",
    "Who painted the ceiling of that chapel?",
    "When did the last ice age end?",
]


def prose(count, words=20, seed=0):
    rng = random.Random(seed)
    vocabulary = ["".join(rng.choices("abcdefghijklmnop", k=6)) for _ in range(5000)]
    return [" ".join(rng.choices(vocabulary, k=words)) + "." for _ in range(count)]


@pytest.mark.parametrize(
    ("text", "edited"),
    [
        (BAKER, BAKER.replace("morning", "day").replace("keeps", "saves")),
        (BAKER, BAKER.replace("48", "54")),
        (BAKER, BAKER.replace("A baker", "Now, a very good baker").replace(" that day", "")),
        (CHINESE, CHINESE.replace("小明", "小红").replace("石桥", "大楼")),
        (CODE, CODE.replace("smaller", "least")),
        (SHORT, "How do I reset my pasword?"),
        (SHORT, "How do I reset my password, please?"),
        (SHORT, "How do I reset my passwird?"),
        ("请解释一下通货膨胀对普通家庭的影响。", "请解释下通货膨胀对普通家庭的影响。"),
        ("为什么猫在晚上比白天更活跃", "为什么猫在晚上比白天更加活跃"),
        (
            "Сколько дней нужно ждать, чтобы новая карта пришла по почте домой?",
            "Сколько дней надо ждать, чтобы новая карта пришла по почте домой?",
        ),
    ],
)
def test_a_light_edit_is_near(text, edited):
    for one, other in (text, edited), (edited, text):
        (pair,) = pairs([*OTHERS, one], [other])
        assert (pair.row_number, pair.kind) == (3, "near")
        assert 0.8 <= pair.score <= 1
    assert len(set(components([*OTHERS, text, edited]))) == 4


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("What is 12 + 34?", "What is 12 + 35?"),
        ("What is 12 + 34?", "What is 12 + 34 + 5?"),
        ("Please work out the value of 12 + 34", "Please work out the value of 12 + 34 * 5 + 6"),
        ("What is the capital of France?", "What is the capital of Spain?"),
        ("What is the capital of Iran?", "What is the capital of Iraq?"),
        ("What is the population of Gambia?", "What is the population of Zambia?"),
        ("请问三百乘以十的结果是多少呢", "请问三百乘以十二的结果是多少呢"),
        ("What is the weather in Paris?", "What is the weather in Paris, Texas this week?"),
        ("Turn the kitchen lights on.", "Turn the kitchen lights off."),
        ("法国的首都是哪里?", "德国的首都是哪里?"),
        ("Thank you", "Thank you. Which planet has the most moons?"),
        (f"{INSTRUCTION} {OTHERS[0]}", f"{INSTRUCTION} {OTHERS[1]}"),
        (f"{OTHERS[0]} {INSTRUCTION}", f"{OTHERS[1]} {INSTRUCTION}"),
    ],
)
def test_another_question_is_not_near(one, other):
    assert not pairs([one], [other]) + pairs([other], [one])


@pytest.mark.parametrize("text", [BAKER, CHINESE, CODE, SHORT, "什么是光合作用?", "What is 12 + 34?"])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda text: f"{INSTRUCTION}\n\n{text}\nAnswer:",
        lambda text: f"Q: {OTHERS[0]}\nA: Saturn\nQ: {text}\nA: So.\nQ: {OTHERS[1]}\nA:",
        lambda text: f"Reply to <question>{text}</question> in French.",
        lambda text: chat(OTHERS[0], "Saturn", text, "So."),
    ],
)
def test_a_text_is_found_inside_another_on_either_side(text, wrap):
    assert flagged([wrap(text)], [text]) == flagged([text], [wrap(text)]) == {0}


def test_a_question_is_found_between_two_different_wrappers():
    texts = [SHORT, "Define entropy.", *OTHERS]
    train = [f"{INSTRUCTION}\n{text}" for text in texts]
    suite = [f"Answer as a pirate would. Here it comes: {text} Keep it short." for text in texts]
    assert [pair[:2] for pair in pairs(train, suite)] == [(n, n) for n in range(5)]


@pytest.mark.parametrize(
    "wrapper",
    ["[INST] {} [/INST]", "<|user|>{}<|end|>", "Be brief - {}", "Q) '{}'", "(Books) {}"],
)
def test_a_short_lead_in_neither_hides_a_question_nor_earns_it_edits(wrapper):
    question, hand = "Who wrote Middlemarch?", "How many bones are in the human hand?"
    assert flagged([wrapper.format(question)], [question]) == flagged([question], [wrapper.format(question)]) == {0}
    train, suite = [hand, *OTHERS], [hand.replace("hand", "foot"), question, SHORT]
    assert not pairs(list(map(wrapper.format, train)), map(wrapper.format, suite))


def test_a_wrapper_needs_no_punctuation():
    train = [f"Tell me in one word {text[:-1]} and say nothing else" for text in [SHORT, *OTHERS]]
    assert [pair.row_number for pair in pairs(train, [SHORT])] == [0]


def test_two_conversations_that_share_a_long_turn_are_near():
    assert flagged([chat(OTHERS[0], "a", BAKER, "b")], [chat(OTHERS[1], "c", BAKER, "d")]) == {0}
    assert not flagged([chat(OTHERS[0], "a", "Thanks a lot!", "b")], [chat(OTHERS[1], "c", "Thanks a lot!", "d")])


def test_small_talk_ties_no_conversations():
    thanks = "That is great to hear, thank you so much for your help."
    assert not pairs([chat(text, "a", thanks, "b") for text in OTHERS], [chat(SHORT, "a", thanks, "b")])


def test_a_short_question_survives_another_word_only_if_its_wording_is_rare():
    one, other = "Which glacier feeds the lake behind the abbey?", "Which river feeds the lake behind the abbey?"
    assert flagged([one, *prose(1000)], [other]) == {0}
    assert not flagged([one, one.replace("glacier", "spring"), *prose(1000)], [other])


@given(st.lists(st.lists(st.text("ab1 \n.+é好"), max_size=3), max_size=4))
def test_codes_are_the_folded_words_whatever_texts_are_encoded_together(texts):
    together = encode(texts)
    assert together.codes.tolist() == [code for text in texts for code in encode([text]).codes.tolist()]
    assert together.lengths.tolist() == [sum(len(fold(turn).split()) for turn in text) for text in texts]


@pytest.mark.parametrize("example", [BAKER, BAKER.replace("morning", "day")])
@pytest.mark.parametrize("in_system", [True, False])
def test_an_examples_question_counts_however_many_rows_quote_it(example, in_system):
    shot = f"Example: {BAKER} Six."
    train = [chat(text, "a", system=shot) if in_system else f"{shot}\n{text}" for text in prose(300)]
    found = pairs(train, [example, SHORT])
    assert [pair[:2] for pair in found] == [(0, row) for row in range(300)]
    assert BAKER in found[0].row_text


def test_a_demonstration_that_a_whole_side_shares_ties_nothing():
    prompts = [f"Example: {BAKER} Six.\n{text}" for text in prose(30)]
    assert not pairs([BAKER], prompts)
    assert len(set(components([BAKER, *prompts]))) == 31


@pytest.mark.parametrize("rows", [3, 12, 600])
@pytest.mark.parametrize("examples", [1, 30])
@pytest.mark.parametrize(
    "template",
    [
        INSTRUCTION + " What is {} + {}?",
        "A ferry leaves the harbour with {} people on board and picks up {} more, so how many does it carry now?",
        "Tom has {} apples in his bag. He buys {} more at the market. How many has he got now?",
    ],
)
def test_a_template_with_other_values_is_not_near(template, rows, examples):
    texts = [template.format(*text[8:-1].split(" + ")) for text in sums(rows + examples, 60)]
    assert not pairs(texts[:rows], texts[rows:])
    assert len(set(components(texts[:rows] + texts[-1:]))) == rows + 1


def test_a_small_suite_is_not_compared_with_every_row_of_its_template(monkeypatch):
    texts, compared = [f"{INSTRUCTION} {text}" for text in sums(1002)], []
    monkeypatch.setattr(near, "locate", lambda *arguments: compared.append(1))
    pairs(texts[2:], texts[:2])
    assert len(compared) < 100


@pytest.mark.parametrize("copies", [3, 15, 200])
def test_many_edits_of_one_text_are_all_found(copies):
    rng = random.Random(copies)
    edits = [with_words_changed(BAKER, 1, rng) for _ in range(copies)]
    assert len(pairs(edits + prose(50), [BAKER])) == copies
    assert len(set(components([BAKER, *edits]))) == 1


@pytest.mark.parametrize(("questions", "in_system"), [(1, True), (3, True), (1, False)])
def test_documents_with_fixed_questions_are_not_near(questions, in_system):
    asked = ["Does the text above mention a price or any sum of money?", *OTHERS][:questions]
    rows = [chat(q, "no", system=text) if in_system else f"{text}\n{q}" for text in prose(200, 60) for q in asked]
    train, holdout = train_and_holdout(rows)
    assert not pairs(train, holdout) + pairs(train, holdout[:1])


def test_an_edited_document_is_near_under_the_same_question():
    texts = prose(20, 60)
    train = [chat(question, "no", system=text) for text in texts for question in OTHERS]
    example = chat(OTHERS[1], "no", system=with_words_changed(texts[4], 2, random.Random(0)))
    (pair,) = pairs(train, [example])
    assert pair.row_number == 13
    assert texts[4] in pair.row_text
    labels = components([*train, example])
    assert labels[13] == labels[-1]
    assert len(set(labels)) == 60


def test_a_system_message_of_its_own_does_not_hide_a_rare_question():
    train = [chat(text, "a", system=f"Today is day {n}.") for n, text in enumerate([BAKER, *OTHERS])]
    assert flagged(train, [chat(BAKER, "b", system="Today is day 99.")]) == {0}


TEXTS = st.lists(
    st.sampled_from([BAKER, CHINESE, SHORT, SHORT.upper(), *OTHERS, "Hi.", "?", ""]), min_size=1, max_size=3
)
ROWS = st.builds(
    lambda turns, system: chat(*turns, system=system),
    st.lists(TEXTS.map(" ".join), min_size=1, max_size=4),
    st.sampled_from([None, None, "Be kind.", BAKER]),
)


@given(st.lists(ROWS, max_size=12), st.lists(ROWS, max_size=4), st.randoms())
def test_order_and_chunking_change_nothing_and_each_level_adds(train, suite, rng):
    shuffled = chunked(train, 1)
    rng.shuffle(shuffled)
    found = [pairs(train, suite, level) for level in ("declared", "prompt", "near")]
    assert pairs(train, suite, arrange=lambda numbers: [[n] for n in rng.sample(numbers, len(numbers))]) == found[2]
    assert similar_rows(shuffled, "near").tolist() == similar_rows(chunked(train), "near").tolist()
    declared, prompt, near_ = ({pair[:3] for pair in level} for level in found)
    assert declared <= prompt <= near_


def test_sorting_a_share_at_a_time_changes_nothing(monkeypatch):
    texts = prose(50)
    rows = chunked([*texts, *(with_words_changed(text, 1, random.Random(0)) for text in texts)])
    at_once = similar_rows(rows, "near").tolist()
    monkeypatch.setattr(index, "_SORTED_AT_ONCE", 100)
    assert similar_rows(rows, "near").tolist() == at_once == [[row, row + 50] for row in range(50)]


def test_workers_give_the_same_pairs():
    train = [*prose(40), f"{INSTRUCTION} {BAKER}", chat(BAKER, "Six.")]
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        assert pairs(train, [BAKER], executor=executor) == pairs(train, [BAKER]) != []


@pytest.mark.parametrize("shape", ["equal", "template", "edits"])
def test_work_grows_with_the_rows_and_not_with_their_square(shape, monkeypatch):
    rng, compared = random.Random(0), []
    make = {
        "equal": lambda: BAKER,
        "template": lambda: BAKER.replace("48", str(rng.randrange(10**6))),
        "edits": lambda: with_words_changed(BAKER, 2, rng),
    }[shape]
    monkeypatch.setattr(near, "locate", lambda *arguments: compared.append(1))
    assert len(similar_rows(chunked([make() for _ in range(3000)]), "near")) < 3000
    assert len(compared) < 50 * 3000
