"""Store what the publisher's own PyTorch code gives, for tests of the `wavlm` feature set.

In an environment of its own, since Dulcet never needs torch:

    pip install torch==2.13.0 numpy soundfile soxr safetensors huggingface-hub
    pip install --no-deps audiobox-aesthetics==0.0.4
    python scripts/make_wavlm_reference.py

It imports nothing from Dulcet, so that a mistake there cannot reach the reference.
"""

from pathlib import Path

import numpy as np
import soundfile
import soxr
import torch
from audiobox_aesthetics.model.aes import AesMultiOutput

ROOT = Path(__file__).parent.parent
REVISION = "9b1dd8e5df9af7216e836a98974fe3b82c56ded6"
# (start in seconds, length in seconds, sample rate). The longest reaches the far distance buckets.
CLIPS = [(0.5, 0.6, 8000), (1.0, 2.013, 8000), (4.0, 1.5, 8000), (0, 9, 8000), (2.0, 3, 16000)]

encoder = AesMultiOutput.from_pretrained("facebook/audiobox-aesthetics", revision=REVISION)
encoder = encoder.wavlm_model.eval()
speech, rate = soundfile.read(ROOT / "dulcet/stream/sample.flac", dtype="float32")
features = []
for start, seconds, clip_rate in CLIPS:
    clip = soxr.resample(speech, rate, clip_rate)[round(start * clip_rate) :]
    clip = clip[: round(seconds * clip_rate)]
    clip = soxr.resample(clip * 0.05 / np.sqrt(np.mean(clip**2)), clip_rate, 16000)
    with torch.no_grad():
        (_, layers), _ = encoder.extract_features(
            torch.from_numpy(clip)[None], output_layer=6, ret_layer_results=True
        )
    chosen = [layers[number][0][:, 0].numpy() for number in (2, 4, 6)]
    features.append(
        np.concatenate([part for rows in chosen for part in (rows.mean(0), rows.std(0))])
    )
np.savez_compressed(
    ROOT / "tests/features/wavlm_reference.npz", clips=CLIPS, features=np.float16(features)
)
