import json
import re
from collections import Counter

import av
import loudness
import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

from dulcet.check.faults import find_faults
from dulcet.check.measuring import measure
from dulcet.check.specs import check_file
from dulcet.cli.main import main
from dulcet.stream.files import read_audio
from tests.features.test_glitches import loudest, with_dropout
from tests.signals import seconds, speech

RATE = 44100


def master(rms=-21.0, noise=-70.0, head=1.5, tail=1.5, rate=RATE):
    """The sample, softly limited, with room tone."""
    voice = speech(rate)
    voice = np.tanh(voice / (4 * voice.std()))
    voice = np.pad(voice, (round(head * rate), round(tail * rate)))
    room = np.random.default_rng(0).normal(0, 10 ** (noise / 20), len(voice))
    return (voice * 10 ** (rms / 20) / voice.std() + room).astype(np.float32)


def saved(path, samples, rate=RATE):
    soundfile.write(path, samples, rate, subtype="FLOAT")
    return path


def mp3(path, samples, rate=RATE, bit_rate=192_000, **options):
    with av.open(path, "w") as output:
        stream = output.add_stream("libmp3lame", rate=rate, layout="mono", options=options)
        stream.codec_context.bit_rate = bit_rate
        frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
        frame.rate = rate
        output.mux([*stream.encode(frame), *stream.encode(None)])
    return path


def kinds(findings):
    return Counter(finding.kind for finding in findings)


def check(*arguments):
    return CliRunner().invoke(main, ["check", *map(str, arguments)])


@pytest.mark.parametrize(
    ("change", "broken"),
    [
        ({}, []),
        ({"rms": -23.4}, ["rms"]),
        ({"rms": -17.6}, ["rms"]),
        ({"noise": -58}, ["noise_floor"]),
        ({"head": 6}, ["room_tone"]),
        ({"tail": 6}, ["room_tone"]),
        ({"rate": 22050}, ["format"]),
    ],
)
def test_each_acx_limit(tmp_path, change, broken):
    verdict = check_file(
        saved(tmp_path / "a.wav", master(**change), change.get("rate", RATE)), "acx"
    )
    assert (verdict.passed, list(kinds(verdict.findings))) == (not broken, broken)


def test_a_peak_fails_acx(tmp_path):
    samples = master()
    at = loudest(samples, RATE, 2)
    samples[at - 2000 : at + 2000] *= 1 + np.hanning(4000) * (0.75 / abs(samples[at]) - 1)
    assert list(kinds(check_file(saved(tmp_path / "a.wav", samples), "acx").findings)) == ["peak"]


def test_a_tag_that_is_not_utf8_changes_nothing(tmp_path):
    path = tmp_path / "a.wav"
    with soundfile.SoundFile(path, "w", RATE, 1, "FLOAT") as file:
        file.title = "Jose, chapter one"
        file.write(master())
    plain = check_file(path, "acx")
    path.write_bytes(path.read_bytes().replace(b"Jose, ", "José, ".encode("latin-1")))
    assert plain.passed and check_file(path, "acx") == plain


def test_padding_with_zeros_hides_no_noise(tmp_path):
    verdict = check_file(saved(tmp_path / "a.wav", np.pad(master(noise=-52), RATE)), "acx")
    assert verdict.measures.noise_floor == pytest.approx(-52, abs=0.5)


@pytest.mark.parametrize(
    ("encoding", "passes"),
    [
        ({}, True),
        # The encoder in PyAV 19.2 fails to flush its bit reservoir at this rate.
        ({"bit_rate": 128_000, "reservoir": "0"}, False),
        ({"rate": 48000}, False),
        ({"bit_rate": 256_000, "abr": "1"}, False),
    ],
)
def test_an_mp3_is_judged_as_the_upload(tmp_path, encoding, passes):
    samples = master(rate=encoding.get("rate", RATE))
    verdict = check_file(mp3(tmp_path / "a.mp3", samples, **encoding), "acx")
    assert list(kinds(verdict.findings)) == ["format"] * (not passes)


@pytest.mark.parametrize(
    ("spec", "kind"), [("acx", "rms"), ("ebu-r128", "loudness"), ("podcast", "loudness")]
)
def test_the_advised_gain_makes_it_pass(tmp_path, spec, kind):
    samples = master(rms=-33, noise=-85)
    [finding] = check_file(saved(tmp_path / "a.wav", samples), spec).findings
    gain = float(re.search(r"up by ([\d.]+) dB", finding.text)[1])
    assert finding.kind == kind
    assert check_file(saved(tmp_path / "b.wav", samples * 10 ** (gain / 20)), spec).passed


@pytest.mark.parametrize(("rate", "channels"), [(16000, 1), (44100, 2), (48000, 1)])
def test_loudness_agrees_with_another_meter(rate, channels):
    samples = np.tile(master(rate=rate)[:, None], channels)
    expected = loudness.integrated_loudness(samples, rate)
    assert measure([samples], rate, channels).loudness == pytest.approx(expected, abs=0.1)


def test_a_peak_between_the_last_samples_is_measured():
    burst = np.sin(np.pi / 2 * np.arange(960) + np.pi / 4) * np.hanning(960)
    measures = measure([np.r_[np.zeros(48000), burst].astype(np.float32)[:, None]], 48000, 1)
    assert (measures.peak, measures.true_peak) == pytest.approx((-3, 0), abs=0.3)


@pytest.mark.parametrize("rate", [16000, 48000])
def test_faults_are_found_at_their_times(rate):
    samples = master(rate=rate)
    assert find_faults(samples, rate) == []
    samples[round(0.7 * rate) :][: rate // 2000] += 0.3
    thump = 0.5 * np.sin(2 * np.pi * 50 * seconds(0.1, rate)) * np.hanning(rate // 10)
    samples[3 * rate :][: len(thump)] += thump
    at = loudest(samples, rate, 10)
    found = find_faults(with_dropout(samples, at, rate // 20), rate)
    assert [fault.kind for fault in found] == ["click", "plosive", "dropout"]
    assert [fault.start for fault in found] == pytest.approx([0.7, 3.0, at / rate], abs=0.03)


def test_a_fault_on_both_channels_is_one_and_fails_only_acx(tmp_path):
    samples = master(rms=-26)
    samples[30000:30010] += 0.3
    stereo = np.c_[samples, samples]
    stereo *= 10 ** ((-23 - measure([stereo], RATE, 2).loudness) / 20)
    verdict = check_file(saved(tmp_path / "a.wav", stereo), "ebu-r128")
    assert (verdict.passed, kinds(verdict.findings)) == (True, {"click": 1})
    assert check_file(tmp_path / "a.wav", "acx").findings[-1].fails


def test_the_reported_takes(data):
    def faults(name):
        samples, rate = read_audio(data / "reported" / "takes" / f"{name}.flac")
        return kinds(find_faults(samples[:, 0], rate))

    assert (faults("clean"), faults("plosives")) == ({}, {"plosive": 10})
    assert list(faults("clicks")) == ["click"] and faults("clicks")["click"] >= 27
    verdict = check_file(data / "reported/takes/too-quiet-to-deliver.flac", "acx")
    assert {"rms", "noise_floor"} <= set(kinds(verdict.findings))


@pytest.mark.parametrize("spec", ["acx", "podcast"])
@pytest.mark.parametrize("length", [1, RATE])
def test_silence_fails_in_plain_words(tmp_path, spec, length):
    result = check(saved(tmp_path / "a.wav", np.zeros(length)), "--spec", spec)
    assert result.exit_code == 1 and "silent" in result.stdout


def test_the_command_gives_words_json_and_a_status(tmp_path):
    good, quiet = saved(tmp_path / "good.wav", master()), saved(tmp_path / "quiet.wav", master(-30))
    assert check(good, "--spec", "ACX").exit_code == 0
    result = check(tmp_path, "--spec", "acx")
    assert result.exit_code == 1
    assert "good.wav: passes ACX" in result.stdout and "Turn it up by 8.0 dB" in result.stdout
    (tmp_path / "broken.wav").write_text("no audio")
    result = check(good, quiet, tmp_path / "broken.wav", "--spec", "acx", "--format", "json")
    files = json.loads(result.stdout)["files"]
    assert result.exit_code == 1 and "broken.wav" in result.stderr
    assert [file["passed"] for file in files] == [True, False, False]
    assert [[each["kind"] for each in file["findings"]] for file in files] == [
        [],
        ["rms"],
        ["unreadable"],
    ]
