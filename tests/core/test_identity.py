import re

from hypothesis import given, settings
from hypothesis import strategies as st

from kiln_workbench.core.identity import WHITESPACE, normalized

texts = st.text(st.sampled_from(f"{WHITESPACE}      aZΣİ.\x1c\u200b")) | st.text(st.sampled_from("   \n\ta\x1fB"))


@settings(max_examples=1000)
@given(texts)
def test_a_value_is_its_lowercased_words_one_space_apart_and_keys_are_kept(text):
    words = " ".join(word.lower() for word in re.split(f"[{WHITESPACE}]", text) if word)
    assert normalized({text: [text, 1.0, None, {"Key": text}]}) == {text: [words, 1.0, None, {"Key": words}]}
