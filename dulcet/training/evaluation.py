"""`dulcet evaluate`: a finished model against judgements, scored as a live stream would be."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from dulcet.engine.events import Score
from dulcet.errors import TableError
from dulcet.models.card import Card
from dulcet.models.model import Model, find_model
from dulcet.stream.scorer import Scorer
from dulcet.training.analysis import Reliability
from dulcet.training.arrays import Float64s, Indices
from dulcet.training.conditions import CLEAN
from dulcet.training.extraction import extract, report_unscorable, voice_channel
from dulcet.training.figures import Accuracy, Grouping, PairAccuracy, groupings
from dulcet.training.fingerprints import Fingerprints
from dulcet.training.fitting.corpus import Rows
from dulcet.training.fitting.responses import Labelling
from dulcet.training.fitting.sources import Tables, measured_voices, table_rows
from dulcet.training.merit import Judgements
from dulcet.training.parallel import run_all
from dulcet.training.tables import FeatureTable, Voices
from dulcet.training.tables.ids import encode, positions

MIN_SPEAKERS = 4


class HeardVoicesWarning(UserWarning):
    """A model is being tested on voices that it may have been trained on."""


@dataclass(frozen=True)
class Overlap:
    """How many of the tested speaker ids and recordings the model was trained on."""

    speakers: int
    recordings: int


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """The JSON of `dulcet evaluate`. `heard` is None if the model keeps no record of it."""

    model: str
    likability: Accuracy
    attractiveness: Accuracy | None
    pairs: PairAccuracy | None
    consensus_pairs: PairAccuracy | None
    reliability: Reliability | None
    groups: Mapping[str, Grouping]
    heard: Overlap | None


def evaluate(model: str | Path, tables: Tables, labelling: Labelling | None = None) -> Evaluation:
    """Score the judged voices and compare.

    Raises:
        DulcetError: The model, a table or a recording is unusable.

    Warns:
        HeardVoicesWarning: The figures may be flattered by voices known from training.
    """
    voices, table, responses = tables.read(labelling or Labelling())
    voices.require_speakers(MIN_SPEAKERS, responses.labelled_voices)
    plan = Card.read(find_model(model)).plan
    if not table and any(each.needs_script for each in plan.sets):
        table = extract(voices, plan, only=responses.voices)[CLEAN].table(voices)
    if table:
        loaded = Model(model)
        ids, outputs = _score_table(loaded, table, responses.voices)
    else:
        scorer = Scorer(model)
        loaded, (ids, outputs) = scorer.model, _score_audio(scorer, voices, responses.voices)
    responses, card = responses.only(ids), loaded.card
    voices.require_speakers(MIN_SPEAKERS, responses.labelled_voices)
    speakers = encode([voices.speakers[voice] for voice in ids])[1]
    labels, judged, merits = responses.likability(ids), responses.judgements, outputs[:, 1:]
    scores = outputs[:, 0], merits @ card.consensus
    likability = _accuracy(labels, scores[0], speakers)
    if likability is None:
        raise TableError(f"{voices.path}: too few speakers with judgements to test on")
    personal, consensus = _margins(card, judged, merits[positions(judged.voices, ids)])
    return Evaluation(
        model=card.name,
        likability=likability,
        attractiveness=_accuracy(responses.attractiveness(ids), scores[1], speakers),
        pairs=PairAccuracy.of(judged, personal, ids, speakers),
        consensus_pairs=PairAccuracy.of(judged, consensus, ids, speakers),
        reliability=responses.reliability(),
        groups=groupings(voices.groups, ids, speakers, labels, scores),
        heard=_overlap(loaded, Fingerprints.of(voices, ids)),
    )


def _score_audio(scorer: Scorer, voices: Voices, judged: set[str]) -> tuple[list[str], Float64s]:
    """The voices that could be scored, and each one's likability and merits."""
    recordings = [each for each in voices.recordings if each.voice in judged]
    jobs = [partial(_scores, scorer, each.file) for each in recordings]
    found = run_all("Scoring", jobs, may_fork=True)
    report_unscorable(voices, recordings, [bool(scores) for scores in found])
    ids, voice = encode(
        [r.voice for r, scores in zip(recordings, found, strict=True) for _ in scores]
    )
    scores = [score for each in found for score in each]
    outputs = np.array([[score.likability, *score.merit] for score in scores], np.float32)
    rows = Rows(voice, outputs, np.array([score.speech_seconds for score in scores]))
    return list(ids), rows.means(outputs, len(ids))


def _scores(scorer: Scorer, file: Path) -> list[Score]:
    scores = [event for event in scorer.stream_file(file) if isinstance(event, Score)]
    channel = voice_channel(scores, file)
    return [score for score in scores if score.channel == channel]


def _score_table(model: Model, table: FeatureTable, judged: set[str]) -> tuple[list[str], Float64s]:
    if table.band not in (None, model.card.plan.band):
        raise TableError("the features were measured in another band than the model hears")
    ids = measured_voices(table, judged)
    rows = table_rows(table, model.card.plan.names, ids)
    return ids, rows.means(np.hstack(list(model.predict(rows.features).values())), len(ids))


def _accuracy(labels: Float64s, scores: Float64s, speakers: Indices) -> Accuracy | None:
    known = np.isfinite(labels)
    if not known.any():
        return None
    # The new listeners' scale is not the model's, so each side is split at its own mean.
    shifted = scores - scores[known].mean() + labels[known].mean()
    return Accuracy.measure(labels, shifted, speakers, cross_validated=False)


def _margins(card: Card, judged: Judgements, merits: Float64s) -> tuple[Float64s, Float64s]:
    """For each pair, by its listener's direction if the card has one, and by the consensus."""
    pairs = judged.pairs
    known = [card.listeners.get(listener, card.consensus) for listener in judged.listeners]
    directions = np.reshape(known, (-1, len(card.consensus)))[pairs.listener]
    differences = merits[pairs.winner] - merits[pairs.loser]
    return np.vecdot(differences, directions), differences @ card.consensus


def _overlap(model: Model, tested: Fingerprints) -> Overlap | None:
    heard = Fingerprints.read(model.folder)
    overlap = Overlap(*heard.shared_with(tested)) if heard else None
    if overlap is None:
        doubt = "the model does not record whom it was trained on, and if it heard these voices"
    elif overlap.recordings:
        doubt = f"the model was trained on {overlap.recordings} of these recordings, so"
    elif overlap.speakers:
        doubt = (
            f"{overlap.speakers} of these speaker ids were in the model's training set, "
            "and if they are the same people"
        )
    else:
        return overlap
    message = f"{doubt} these figures flatter it; its card has those for unheard voices"
    warnings.warn(message, HeardVoicesWarning, stacklevel=3)
    return overlap
