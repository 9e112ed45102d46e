"""LibriTTS-P's impression words as ratings, and a folder of LibriTTS clips as voices."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from dulcet.errors import TableError
from dulcet.stream.files import find_audio
from dulcet.training.fitting.responses import Labelling, Responses
from dulcet.training.merit import Judgements
from dulcet.training.output.card import About
from dulcet.training.tables import Ratings, Recording, Voices

ANNOTATORS = {f"annotator{number}": f"df{number}_en.csv" for number in (1, 2, 3)}
_GRADES = {"slightly": 1, "": 2, "very": 3}
_LIKED = (
    "friendly",
    "kind",
    "reassuring",
    "sincere",
    "refreshing",
    "bright",
    "clear",
    "fluent",
    "lively",
)
_DISLIKED = ("dark", "halting", "muffled", "strict")
_ATTRACTIVE = ("cool", "cute", "elegant", "sexy", "sweet", "intellectual")
_UNATTRACTIVE = ("raspy", "nasal")


def _signs(words: Sequence[str], opposites: Sequence[str]) -> dict[str, int]:
    return dict.fromkeys(words, 1) | dict.fromkeys(opposites, -1)


LIKABILITY = _signs(_LIKED, _DISLIKED)
ATTRACTIVENESS = LIKABILITY | _signs(_ATTRACTIVE, _UNATTRACTIVE)
# Each trait's words, for and against.
TRAITS = {
    "energy": ("lively intense bright powerful", "calm modest dark weak relaxed"),
    "softness": ("soft kind sweet relaxed calm", "strict hard sharp intense powerful tensed"),
    "clarity": ("clear refreshing", "muffled raspy"),
    "depth": ("thick mature dark", "thin light cute"),
}
_FEMININITY = {"feminine": 1, "masculine": -1}

ABOUT = About(
    name="",
    labels=(
        "Nobody was asked how likable or attractive a voice is. Three annotators described each "
        "speaker with graded words, counted here as 1 (slightly), 2 or 3 (very). A likability "
        f"rating is {' + '.join(_LIKED)} − {' − '.join(_DISLIKED)}. An attractiveness rating is "
        f"that + {' + '.join(_ATTRACTIVE)} − {' − '.join(_UNATTRACTIVE)}."
    ),
    licence="Trained on data under CC BY 4.0: keep the credits with it.",
    credits=(
        "Labels: LibriTTS-P (Kawamura, Yamamoto, Shirahata, Hasumi and Tachibana, Interspeech "
        "2024; github.com/line/LibriTTS-P) and its three annotators, CC BY 4.0.",
        "Audio: LibriSpeech (Panayotov, Chen, Povey and Khudanpur), LibriTTS (Zen et al.) and "
        "LibriTTS-R (Koizumi et al.), CC BY 4.0.",
    ),
    traits={
        name: f"How far it was described as {', '.join(words.split())}, "
        f"and not as {', '.join(opposites.split())}."
        for name, (words, opposites) in TRAITS.items()
    },
    caveats=(
        "The words are the annotators'; the sums of them are model-chosen (likability's is the "
        "best of five tried). As a check, a ridge model of eGeMAPS prosody trained on that sum "
        "correlated 0.25, within sex, with direct likability ratings of 300 German speakers "
        "(Nautilus Speaker Characterization corpus).",
        "The features, the recipe and its penalties were designed on these same speakers, so even "
        "the nested held-out figures may be a little optimistic.",
        "The annotators heard other recordings of the same speakers.",
        "The annotators' scales differ widely and their words depend on the speaker's sex, so each "
        "was standardised within each sex, which was itself read from their words. They agree only "
        "moderately: likability.ceiling is the most that any model could show.",
        "The voices are English audiobook readers. Nothing was measured on conversation, on other "
        "languages or with other listeners.",
    ),
)


def read_libritts(labels: Path, audio: Sequence[Path], clips: int) -> tuple[Voices, Responses]:
    """The speakers that have both words and audio, each with at most `clips` clips.

    Raises:
        DulcetError: A label file is malformed, or no clip is of an annotated speaker.
    """
    words = {annotator: _read_words(labels / file) for annotator, file in ANNOTATORS.items()}
    excluded = set((labels / "excluded_spk_list.txt").read_text(encoding="utf-8-sig").split())
    annotated = set.intersection(*map(set, words.values())) - excluded
    files = defaultdict(list)
    for file in map(Path, find_audio(audio)):
        # Both corpora begin a clip's name with its speaker's number.
        if (speaker := re.split("[-_]", file.stem)[0]) in annotated:
            files[speaker].append(file)
    if not files:
        raise TableError(f"{audio[0]}: no clip's name begins with a speaker's number from {labels}")
    speakers = sorted(files)
    chosen = [(speaker, file) for speaker in speakers for file in _spread(files[speaker], clips)]
    recordings = tuple(
        # A different chapter is usually a different occasion.
        Recording(speaker, file, row, occasion="".join(re.split("[-_]", file.stem)[1:2]))
        for row, (speaker, file) in enumerate(chosen, 1)
    )
    sex = {speaker: _sex([each[speaker] for each in words.values()]) for speaker in speakers}
    voices = Voices(audio[0], {speaker: speaker for speaker in speakers}, {"sex": sex}, recordings)
    judgements = Judgements.of(_ratings(words, speakers, ATTRACTIVENESS), groups=sex)
    ratings = _ratings(words, speakers, LIKABILITY)
    traits = {
        name: _ratings(words, speakers, _signs(*(each.split() for each in sides)))
        for name, sides in TRAITS.items()
    }
    return voices, Responses(ratings, "likability", judgements, Labelling(), traits)


def _read_words(path: Path) -> dict[str, dict[str, int]]:
    """Speaker to word to grade, from lines such as `83|very feminine,slightly clear,calm`."""
    described = {}
    for row, line in enumerate(path.read_text(encoding="utf-8-sig").splitlines(), 1):
        speaker, bar, phrases = line.partition("|")
        graded = [phrase.strip().rpartition(" ") for phrase in phrases.split(",")]
        if not bar or any(grade not in _GRADES for grade, _, _ in graded):
            raise TableError(f"{path}, row {row}: not a speaker, a | and graded words")
        described[speaker] = {word: _GRADES[grade] for grade, _, word in graded}
    return described


def _total(words: Mapping[str, int], signs: Mapping[str, int]) -> int:
    return sum(sign * words.get(word, 0) for word, sign in signs.items())


def _sex(descriptions: list[dict[str, int]]) -> str:
    lean = sum(_total(words, _FEMININITY) for words in descriptions)
    return "f" if lean > 0 else "m" if lean < 0 else ""


def _ratings(
    words: Mapping[str, Mapping[str, Mapping[str, int]]],
    speakers: list[str],
    signs: Mapping[str, int],
) -> Ratings:
    cells = [(speaker, annotator) for speaker in speakers for annotator in words]
    values = [_total(words[annotator][speaker], signs) for speaker, annotator in cells]
    return Ratings.of([cell[0] for cell in cells], [cell[1] for cell in cells], values)


def _spread(files: list[Path], count: int) -> list[Path]:
    """At most `count` files, evenly spaced, so that they come from every chapter."""
    return [files[i] for i in np.unique(np.linspace(0, len(files) - 1, count).round().astype(int))]
