import pytest

from dulcet.errors import TableError
from dulcet.training.libritts import read_libritts
from dulcet.training.tables import read_ratings, read_voices


def test_the_published_words_give_the_prepared_tables(data):
    corpus = data / "libritts-p"
    voices, responses = read_libritts(corpus / "labels", [corpus / "audio"], clips=1)
    rated = read_ratings(corpus / "ratings.csv")
    assert len(voices.recordings) == len(voices.ids) == 318
    assert (responses.ratings.averaged().value == rated["likability"].averaged().value).all()
    assert (responses.judgements.ratings.value == rated["attractiveness"].averaged().value).all()
    # The annotators heard a few readers as the other sex.
    stated = read_voices(corpus / "voices.csv").groups["sex"]
    assert sum(sex != stated[voice] for voice, sex in voices.groups["sex"].items()) <= 3


def test_audio_of_another_corpus_is_refused(data):
    with pytest.raises(TableError, match="no clip's name begins with a speaker"):
        read_libritts(data / "libritts-p" / "labels", [data / "call"], clips=1)
