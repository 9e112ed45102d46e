"""Every protocol that the server speaks, and its replay."""

from collections.abc import Callable
from urllib.parse import SplitResult

from dulcet.protocols import asterisk, audiohook, jambonz, plain, telnyx, twilio
from dulcet.protocols.adapter import Adapter, Credentials
from dulcet.protocols.recorded_call import Call, Script

Replay = Callable[[Call, Credentials, SplitResult], Script]
"""What a platform, set up as docs/telephony.md says, sends to an address for a call. No I/O."""

_PROTOCOLS: dict[type[Adapter], Replay] = {
    plain.PlainAdapter: plain.replay_script,
    twilio.TwilioAdapter: twilio.replay_script,
    telnyx.TelnyxAdapter: telnyx.replay_script,
    audiohook.AudioHookAdapter: audiohook.replay_script,
    jambonz.JambonzAdapter: jambonz.replay_script,
    asterisk.AsteriskAdapter: asterisk.replay_script,
}
ADAPTERS = tuple(_PROTOCOLS)
PLATFORMS = {adapter.name: replay for adapter, replay in _PROTOCOLS.items()}
