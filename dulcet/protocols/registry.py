"""Every protocol that the server speaks."""

from dulcet.protocols.adapter import Adapter
from dulcet.protocols.asterisk import AsteriskAdapter
from dulcet.protocols.audiohook import AudioHookAdapter
from dulcet.protocols.jambonz import JambonzAdapter
from dulcet.protocols.plain import PlainAdapter
from dulcet.protocols.telnyx import TelnyxAdapter
from dulcet.protocols.twilio import TwilioAdapter

ADAPTERS: tuple[type[Adapter], ...] = (
    PlainAdapter,
    TwilioAdapter,
    TelnyxAdapter,
    AudioHookAdapter,
    JambonzAdapter,
    AsteriskAdapter,
)
