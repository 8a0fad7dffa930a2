from itertools import product

import pytest

from tests.core.overlap_cases import INSTRUCTION, components, pairs

ITEMS = {
    "Which organ produces insulin?": ["the liver", "the pancreas", "the spleen", "the kidney"],
    "Who composed the opera Carmen?": ["Verdi", "Bizet", "Puccini", "Wagner"],
    "A ball is dropped from a tower. What happens to its speed?": ["It rises", "It stays the same", "It falls"],
    "Which of these is prime?": ["6", "7", "8", "9"],
    "哪一种动物是哺乳动物?": ["鲨鱼", "海豚", "企鹅", "鳄鱼"],
}


def in_lines(stem, options):
    return "\n".join([stem, *map("{}. {}".format, "ABCD", options), "Answer:"])


def in_one_line(stem, options):
    return " ".join([stem, *map("({}) {}".format, "abcd", options)])


def numbered(stem, options):
    return "\n".join([INSTRUCTION, f"Question: {stem}", "Options:", *map("{}) {}".format, "1234", options)])


LAYOUTS = [in_lines, in_one_line, numbered]


@pytest.mark.parametrize(("ours", "theirs"), list(product(LAYOUTS, repeat=2)))
def test_an_item_is_near_itself_with_its_options_shuffled_and_relabelled(ours, theirs):
    suite = [ours(*item) for item in ITEMS.items()]
    train = [theirs(stem, options[::-1]) for stem, options in ITEMS.items()]
    assert [pair[:2] for pair in pairs(train, suite)] == [(n, n) for n in range(len(ITEMS))]
    assert len(set(components(train + suite))) == len(ITEMS)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_same_options_do_not_make_two_questions_one(layout):
    stems = ["Which organ stores glycogen?", "Who composed the opera Aida?", "What does a braking car's speed do?"]
    assert not pairs(list(map(layout, stems, ITEMS.values())), [layout(*item) for item in ITEMS.items()])


def test_an_item_survives_another_word_in_its_stem_and_in_an_option():
    options = ITEMS["Which organ produces insulin?"]
    edited = in_lines("Which organ of the body makes insulin?", [*options[:3], "the heart"])
    assert pairs([edited], [in_lines("Which organ of the body produces insulin?", options)])


def test_the_same_stem_with_other_options_is_another_question():
    stem = "Which of these is prime?"
    assert not pairs([in_lines(stem, "2468")], [in_lines(stem, "4679")])


def test_a_list_of_rules_is_no_list_of_options():
    rules = (
        "Keep to these rules.\n1. Reply in plain words.\n2. Never guess a date.\n3. Name the source of every claim.\n"
    )
    assert not pairs([f"{rules}Who wrote Middlemarch?"], [f"{rules}Where is Lake Baikal?"])
