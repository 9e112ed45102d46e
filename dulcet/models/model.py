"""A model folder, loaded and checked."""

import hashlib
import warnings
from pathlib import Path

import numpy as np
import onnxruntime

from dulcet.errors import ChanceModelWarning, ModelError
from dulcet.features.kernels import Float32s
from dulcet.models.card import CARD_FILE, NETWORK_FILE, Card

BUNDLED_FOLDER = Path(__file__).parent / "bundled"
BUNDLED = ("standard", "native")
MAX_NETWORK_BYTES = 256 * 2**20


def find_model(model: str | Path) -> Path:
    """The folder of a bundled model's name, or of a path. Write `./native` for a folder."""
    folder = BUNDLED_FOLDER / model if model in BUNDLED else Path(model)
    if not (folder / CARD_FILE).is_file():
        raise ModelError(
            f"{model}: not a model: use {' or '.join(BUNDLED)}, or a folder with a {CARD_FILE}"
        )
    return folder


class Model:
    """A card and its ONNX network. Safe to share between threads.

    Raises:
        ModelError: The folder is damaged, or its card and network do not match.

    Warns:
        ChanceModelWarning: The model did no better than chance on held-out voices.
    """

    def __init__(self, model: str | Path) -> None:
        self.folder = find_model(model)
        self.card = Card.read(self.folder)
        self._network = _load_network(self.folder / NETWORK_FILE, self.card)
        self._percentiles = np.array(self.card.reference.percentiles)
        self._ranks = np.linspace(0, 100, len(self._percentiles))
        if not self.card.better_than_chance:
            warnings.warn(
                f"{model}: this model did no better than chance on voices it had not heard, "
                "so its scores mean nothing",
                ChanceModelWarning,
                stacklevel=2,
            )

    def predict(self, features: Float32s) -> tuple[Float32s, Float32s]:
        """Likability and merit for each row of `features`."""
        likability, merit = self._network.run(["likability", "merit"], {"features": features})
        return likability[:, 0], merit

    def percentile(self, likability: float) -> float:
        """Where `likability` falls among the reference voices, from 0 to 100."""
        return float(np.interp(likability, self._percentiles, self._ranks))


def _load_network(path: Path, card: Card) -> onnxruntime.InferenceSession:
    if not path.is_file() or path.stat().st_size > MAX_NETWORK_BYTES:
        raise ModelError(f"{path}: missing, or larger than {MAX_NETWORK_BYTES // 2**20} MiB")
    content = path.read_bytes()
    if hashlib.sha256(content).hexdigest() != card.network_sha256:
        raise ModelError(f"{path}: is not the network that {CARD_FILE} describes")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    probe = np.zeros((1, len(card.plan.names)), np.float32)
    try:
        network = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        likability, merit = network.run(["likability", "merit"], {"features": probe})
    except Exception as error:  # onnxruntime's errors share no other base.
        cause = " ".join(str(error).split())
        raise ModelError(f"{path}: does not run on the card's features: {cause}") from error
    if (likability.shape, merit.shape) != ((1, 1), (1, len(card.consensus))):
        raise ModelError(f"{path}: its outputs do not have the sizes that the card states")
    return network
