import base64

import pytest
from twilio.request_validator import RequestValidator

from dulcet.errors import DulcetError
from dulcet.protocols.adapter import Credentials, Handshake
from dulcet.protocols.audiohook_signature import sign, verify
from dulcet.protocols.registry import PLATFORMS
from dulcet.protocols.twilio import TwilioAdapter
from dulcet.stream.client import DEFAULT_URL, endpoint
from tests.protocols.drive import KINDS, noise_call

# The worked example in Genesys's AudioHook documentation, as its reference implementation
# (MIT licence) tests it.
SECRET = base64.b64decode("TXlTdXBlclNlY3JldEtleVRlbGxOby0xITJAMyM0JDU=")
TARGET, CREATED = "/api/v1/voicebiometrics/ws", 1641013200
HEADERS = {
    "host": "audiohook.example.com",
    "audiohook-organization-id": "d7934305-0972-4844-938e-9060eef73d05",
    "audiohook-session-id": "30b0e395-84d3-4570-ac13-9a62d8f514c0",
    "audiohook-correlation-id": "e160e428-53e2-487c-977d-96989bf5c99d",
    "x-api-key": "SGVsbG8sIEkgYW0gdGhlIEFQSSBrZXkh",
    "signature": "sig1=:NZBwyBHRRyRoeLqy1IzOa9VYBuI8TgMFt2GRDkDuJh4=:",
    "signature-input": 'sig1=("@request-target" "@authority" "audiohook-organization-id"'
    ' "audiohook-session-id" "audiohook-correlation-id" "x-api-key")'
    ';keyid="SGVsbG8sIEkgYW0gdGhlIEFQSSBrZXkh";nonce="VGhpc0lzQVVuaXF1ZU5vbmNl"'
    ';alg="hmac-sha256";created=1641013200;expires=3282026430',
}


def test_genesyss_own_example_verifies_while_it_is_fresh():
    verdicts = [verify(SECRET, TARGET, HEADERS, now=CREATED + age) for age in (-11, 0, 9, 11)]
    assert verdicts == [False, True, True, False]


@pytest.mark.parametrize("name", HEADERS)
def test_a_changed_or_missing_header_breaks_the_signature(name):
    without = {key: value for key, value in HEADERS.items() if key != name}
    assert not verify(SECRET, TARGET, without, now=CREATED)
    assert not verify(SECRET, TARGET, {**HEADERS, name: HEADERS[name] + "é"}, now=CREATED)


def test_a_signature_holds_for_one_url():
    headers = HEADERS | sign(SECRET, "/v1/audiohook", HEADERS, nonce="n", now=CREATED)
    assert verify(SECRET, "/v1/audiohook", headers, now=CREATED)
    assert not verify(SECRET, "/v1/audiohook?track=inbound", headers, now=CREATED)


@pytest.mark.parametrize(
    ("signed", "accepted"),
    [
        ("wss://dulcet.example.com/v1/twilio", True),
        ("wss://dulcet.example.com/v1/twilio/", True),
        ("wss://other.example.com/v1/twilio", False),
    ],
)
@pytest.mark.parametrize("public", ["https://dulcet.example.com", "wss://dulcet.example.com:443/"])
def test_twilios_signature_is_over_the_public_url(public, signed, accepted):
    signature = RequestValidator("secret").compute_signature(signed, {})
    headers = {"x-twilio-signature": signature, "host": "other.example.com"}
    credentials = Credentials("token", twilio_auth_token="secret", public_url=public)
    adapter = TwilioAdapter(Handshake("/v1/twilio", headers=headers), credentials)
    assert adapter.authorised() == accepted


def test_twilios_library_accepts_the_signature_that_replay_makes():
    credentials = Credentials(twilio_auth_token="sécret", public_url="https://example.com/dulcet")
    made = PLATFORMS["twilio"](noise_call(0.1), credentials, endpoint(DEFAULT_URL, "twilio", {}))
    url, signature = "wss://example.com/dulcet/v1/twilio", made.headers["x-twilio-signature"]
    assert RequestValidator("sécret").validate(url, {}, signature)


@pytest.mark.parametrize("kind", KINDS.values())
def test_a_bare_handshake_is_let_in_only_where_no_token_is_set(kind):
    assert kind(Handshake(), Credentials()).authorised()
    assert not kind(Handshake(), Credentials("token")).authorised()


def set_variables(monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(f"DULCET_{name}", value)


def test_secrets_come_from_the_environment_and_stay_out_of_the_repr(monkeypatch):
    variables = {"TOKEN": "hush\n", "SEND_TOKEN": "", "AUDIOHOOK_SECRET": "aHVzaA=="}
    set_variables(monkeypatch, variables)
    credentials = Credentials.from_environment()
    assert credentials == Credentials("hush", audiohook_secret=b"hush")
    assert "hush" not in repr(credentials)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("SEND_TOKEN", "DULCET_TOKEN"), ("TWILIO_AUTH_TOKEN", "URL"), ("AUDIOHOOK_SECRET", "base64")],
)
def test_secrets_that_cannot_work_are_refused_without_being_quoted(monkeypatch, name, cause):
    set_variables(monkeypatch, {name: "hush!"})
    with pytest.raises(DulcetError, match=cause) as refusal:
        Credentials.from_environment()
    assert "hush" not in str(refusal.value)
