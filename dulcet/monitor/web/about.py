"""What the dashboard says about the model in use."""

from dulcet.models.card import Card
from dulcet.monitor.scale import ENOUGH_SPEECH_SECONDS, Scale


def describe_model(card: Card) -> dict[str, object]:
    scale = Scale.of(card)
    return {
        "model": scale.id,
        "name": card.name,
        "labels": card.labels,
        "voices": card.reference.voices,
        "held_out": card.held_out,
        "better_than_chance": card.better_than_chance,
        "gives_verdicts": scale.agreement is not None,
        "traits": {name: trait.meaning for name, trait in card.traits.items()},
        "caveats": card.caveats,
        "credits": card.credits,
        "licence": card.licence,
        "enough_speech_seconds": ENOUGH_SPEECH_SECONDS,
    }
