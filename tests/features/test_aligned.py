"""Scripts as people type them, and their alignment to speech."""

import numpy as np
import pytest
import soxr
from hypothesis import given
from hypothesis import strategies as st

from dulcet.errors import DulcetError
from dulcet.features.aligned import AlignedSet
from dulcet.features.aligned.script import MAX_WORDS, read_script
from dulcet.features.aligned.search import align
from dulcet.features.extractor import Extractor
from dulcet.features.sets import FeaturePlan
from dulcet.stream.takes import measure_take
from tests.signals import speech, telephone

RATE = 16000
FIRST_WORDS = (
    "Hello, and THANK YOU for calling! This voice is synthetic—& belongs to no 1 on the line…"
)
LATER_WORDS = (
    "Each time I finish a sentence, the score arrives within a few thousandths of a second after "
    "the silence that ends it. How can I help you today?"
)
WRONG_WORDS = "The train leaves at a quarter past nine, and you change once, at the coast."
# The pieces of a script that need the most care.
TYPED = "0123456789$£€%:.,'’#-—… aAsthZéß½²٣中😀\n\u0301"


def first_sentences():
    return speech()[: round(6.9 * RATE)]


def sounds(text):
    return " ".join(word.pronunciations[0] for word in read_script(text))


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("“Café,”", "cafe"),
        ("DON’T", "don't"),
        ("1995", "nineteen ninety five"),
        ("1,250", "one thousand two hundred fifty"),
        ("3rd", "third"),
        ("3.14", "three point one four"),
        ("50%", "fifty percent"),
        ("$12.50", "twelve dollars and fifty cents"),
        ("£1", "one pound"),
        ("9:05", "nine oh five"),
        ("1980s", "nineteen eighties"),
        ("007", "oh oh seven"),
        ("well-known", "well known"),
        ("XJT", "x j t"),
    ],
)
def test_what_is_typed_can_be_said_as_people_say_it(typed, said):
    [word] = read_script(typed)
    assert word.text == typed and sounds(said) in word.pronunciations


def test_an_unknown_word_is_guessed_and_marked():
    assert [(word.text, word.guessed) for word in read_script("Call 😀 - Zyxtrov's office")] == [
        ("Call", False),
        ("Zyxtrov's", True),
        ("office", False),
    ]


@pytest.mark.parametrize("script", ["", " ?! ", "a " * (MAX_WORDS + 1), "a" * 61, "." * 10**6])
def test_a_script_without_words_or_past_a_limit_is_refused(script):
    with pytest.raises(DulcetError, match="the script"):
        read_script(script)


@given(st.lists(st.text(TYPED, max_size=20), max_size=12))
def test_any_script_can_be_aligned(parts):
    script = read_script(" ".join(["Hello", *parts]))
    assert -200 < align(speech()[4000:8000], script).score < 0


@pytest.mark.parametrize("by_phone", [False, True])
def test_the_right_words_outscore_wrong_ones_and_have_the_right_lengths(by_phone):
    samples = first_sentences()
    audio = (telephone(samples, RATE), 8000) if by_phone else (samples, RATE)
    extractor = Extractor(FeaturePlan.parse("aligned"))
    score, seconds, final_phone = measure_take(extractor, *audio, FIRST_WORDS).features
    assert measure_take(extractor, *audio, WRONG_WORDS).features[0] < score - 25
    assert seconds == pytest.approx(6.2, abs=0.2) and 0.03 <= final_phone < 0.4
    assert measure_take(extractor, np.zeros(RATE), RATE, FIRST_WORDS) is None


def test_version_1_keeps_its_values():
    extractor = Extractor(FeaturePlan.parse("aligned"))
    found = measure_take(extractor, first_sentences(), RATE, FIRST_WORDS).features
    assert AlignedSet.version == "1"
    assert found.tolist() == pytest.approx([-48.6, 6.24, 0.11], rel=0.02, abs=0.011)


def test_words_left_out_or_added_lower_the_score_and_the_rest_keep_their_times():
    samples, own = first_sentences(), read_script(FIRST_WORDS)
    whole = align(samples, own)
    assert [word.index for word in whole.words] == list(range(len(own)))
    extra = read_script("and a very good morning")
    with_more = align(samples, (*own[:6], *extra, *own[6:]))
    assert [word.index for word in with_more.words] == [*range(6), *range(11, len(own) + 5)]
    assert with_more.words[6].start == pytest.approx(whole.words[6].start, abs=0.05)
    assert max(with_more.score, align(samples, own[:6]).score) < whole.score - 3


def test_a_long_take_is_followed_across_windows_and_past_an_aside():
    aside = speech()[::-1]
    samples = np.concatenate([first_sentences(), aside, speech()])
    script = read_script(f"{FIRST_WORDS} {FIRST_WORDS} {LATER_WORDS}")
    found = align(samples, script).words
    later = len(read_script(LATER_WORDS))
    assert [word.index for word in found[-later:]] == list(range(len(script)))[-later:]
    assert found[-later].start == pytest.approx(
        (len(samples) - len(speech())) / RATE + 7.3, abs=0.3
    )


def test_a_childs_voice_is_aligned_at_its_own_times():
    script = read_script(FIRST_WORDS)
    found = align(soxr.resample(first_sentences(), RATE * 1.3, RATE), script)
    assert len(found.words) >= len(script) - 1
    assert found.seconds == pytest.approx(6.2 / 1.3, abs=0.2)
