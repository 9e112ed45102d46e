import shutil

import loudness
import numpy as np
import pytest
import soundfile

from dulcet.errors import DulcetError
from dulcet.listening.clips import LOUDNESS_LUFS
from dulcet.listening.export import write_voices
from dulcet.listening.recordings import find_voices
from dulcet.listening.setup import prepare
from dulcet.listening.store import Store
from dulcet.stream.files import read_audio
from dulcet.stream.scorer import SAMPLE_FILE
from dulcet.training.extraction import UnscorableAudioWarning
from dulcet.training.tables import read_voices
from tests.listening.helpers import copy_recordings


def set_up(source, out, trials=None, **choices):
    voices = find_voices(source, folders_are_groups=choices.get("blocks") == "folder")
    with Store(out) as store:
        return prepare(store, voices, choices, trials)


@pytest.fixture
def folder(data, tmp_path):
    return copy_recordings(data, tmp_path / "recordings", 2)


def test_quiet_loud_and_stereo_recordings_play_equally_loud(folder, tmp_path):
    samples, rate = read_audio(next(folder.iterdir()))
    soundfile.write(folder / "quiet.wav", samples / 20, rate)
    soundfile.write(folder / "loud.wav", samples / np.abs(samples).max(), rate)
    soundfile.write(folder / "right.wav", np.hstack([0 * samples, samples]), rate)
    design = set_up(folder, tmp_path / "out")
    assert len(design.clips) == 5
    for clip in design.clips:
        heard, rate = read_audio(tmp_path / "out" / clip.file)
        assert loudness.integrated_loudness(heard[:, 0], rate) == pytest.approx(
            LOUDNESS_LUFS, abs=0.3
        )
        assert len(heard) / rate == pytest.approx(clip.seconds, abs=0.001)


def test_a_long_recording_gives_clips_from_all_through_it_that_share_a_speaker(folder, tmp_path):
    samples, rate = read_audio(next(folder.iterdir()))
    turn = np.vstack([samples[: 8 * rate], np.zeros((2 * rate, 1))])
    soundfile.write(folder / "interview.wav", np.tile(turn, (9, 1)), rate)
    design = set_up(folder, tmp_path / "out", clips=3, clip_seconds=4)
    clips = [clip for clip in design.clips if clip.speaker == "interview"]
    assert [clip.voice for clip in clips] == ["interview", "interview (2)", "interview (3)"]
    assert clips[0].start < 30 and clips[-1].start > 55
    assert all(1 < clip.seconds <= 4 for clip in clips)


def test_awkward_names_give_a_table_that_reads_back(tmp_path):
    for name in ("=sum.flac", "a.flac", "A.ogg", "zoë/one  two.flac", "zoë/2.flac", "\udcff.flac"):
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(SAMPLE_FILE, tmp_path / "in" / name)
    design = set_up(tmp_path / "in", tmp_path / "out", clips=1)
    write_voices(design, tmp_path / "out")
    voices = read_voices(tmp_path / "out" / "voices.csv")
    assert voices.ids == tuple(clip.voice for clip in design.clips)
    assert len(voices.ids) == 6
    assert voices.speakers["zoë/one two"] == voices.speakers["zoë/2"] == "zoë"


def test_a_table_of_voices_gives_speakers_and_blocks(folder, tmp_path):
    first, second = (file.name for file in sorted(folder.iterdir()))
    (folder / "voices.csv").write_text(
        f"voice,file,speaker,sex\na,{first},x,f\nb,{second},y,male\n"
    )
    with pytest.raises(DulcetError, match="no group 'age'"):
        set_up(folder, tmp_path / "out", blocks="age")
    with pytest.raises(DulcetError, match="the block 'f' gives 1"):
        set_up(folder, tmp_path / "out", blocks="sex", mode="pairs")
    design = set_up(folder, tmp_path / "out", blocks="sex")
    assert design.blocks() == {"f": [0], "m": [1]}
    assert [clip.speaker for clip in design.clips] == ["x", "y"]


def test_music_is_left_out_and_a_damaged_file_is_named(data, folder, tmp_path):
    soundfile.write(folder / "tone.wav", 0.3 * np.sin(np.arange(48000) / 5), 16000)
    with pytest.warns(UnscorableAudioWarning, match="tone.wav"):
        assert len(set_up(folder, tmp_path / "out").clips) == 2
    (folder / "broken.wav").write_text("not audio")
    with pytest.raises(DulcetError, match=r"broken\.wav"):
        set_up(folder, tmp_path / "other")


def test_a_second_run_resumes_the_same_test_or_refuses(folder, tmp_path):
    out = folder / "results"
    design = set_up(folder, out, mode="pairs")
    assert set_up(folder, out) == design
    assert set_up(folder, out, trials=5).trials == 5
    with pytest.raises(DulcetError, match="mode 'pairs', not 'rating'"):
        set_up(folder, out, mode="rating")
    with pytest.raises(DulcetError, match="another listener's"):
        set_up(folder, out, calibrating="anna")
    with pytest.raises(DulcetError, match="other recordings"):
        set_up(SAMPLE_FILE.parent, out)
    shutil.copy(SAMPLE_FILE, folder)
    with pytest.warns(UserWarning, match="sample.flac"):
        assert set_up(folder, out).clips == design.clips


def test_the_recordings_folder_is_only_read(folder, tmp_path):
    before = {file: file.stat().st_mtime_ns for file in [folder, *folder.iterdir()]}
    set_up(folder, tmp_path / "out")
    assert before == {file: file.stat().st_mtime_ns for file in [folder, *folder.iterdir()]}


def test_folders_inside_a_group_are_speakers(tmp_path):
    for name in ("women/a/1.wav", "women/a/2.wav", "men/a/1.wav", "men/b.wav"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    speakers = find_voices(tmp_path, folders_are_groups=True).speakers
    assert sorted(speakers.values()) == ["men/a", "men/b", "women/a", "women/a"]
