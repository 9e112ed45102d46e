"""Runs the replay scripts through the adapters, with no socket between them."""

import json

import numpy as np

from dulcet.protocols.adapter import Credentials, End, Handshake, Send
from dulcet.protocols.recorded_call import Call
from dulcet.protocols.registry import ADAPTERS, PLATFORMS
from dulcet.stream.client import DEFAULT_URL, endpoint

KINDS = {kind.name: kind for kind in ADAPTERS}
VENDORS = [name for name in KINDS if name != "stream"]


def noise_call(seconds):
    samples = np.random.default_rng(0).uniform(-0.5, 0.5, (round(8000 * seconds), 2))
    return Call(samples.astype(np.float32), 8000, "Ada", "call-1")


def script(platform, call):
    return PLATFORMS[platform](call, Credentials(), endpoint(DEFAULT_URL, platform, {}))


def messages(platform, call):
    return [step.message for step in script(platform, call).steps]


def adapter_for(platform, **query):
    handshake = Handshake(query={name: str(value) for name, value in query.items()})
    return KINDS[platform](handshake, Credentials())


def drive(adapter, sent):
    """Every action, as the server would take them. A dict is sent as JSON."""
    actions = list(adapter.start())
    for message in sent:
        actions += adapter.receive(json.dumps(message) if isinstance(message, dict) else message)
        if End() in actions[-1:]:
            break
    return [*actions, *adapter.remaining()]


def audio(actions):
    return b"".join(action for action in actions if isinstance(action, bytes))


def replies(actions):
    return [json.loads(action.text) for action in actions if isinstance(action, Send)]
