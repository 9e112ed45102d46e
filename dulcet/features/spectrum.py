"""Energy and spectral descriptors of 25 ms frames."""

import math
from functools import cache

import numpy as np

from dulcet.features.band import Band
from dulcet.features.kernels import Float32s, copy, dot, fold, kernel, log
from dulcet.features.products import LINE, add_product, padded, squared_magnitudes

CEPSTRA = 10
COLUMNS = (
    "power",
    "loudness",
    "zero_crossings",
    "band_250_650",
    "band_400_500",
    "band_1000_4000",
    "flux",
    "slope",
    "rolloff_75",
    "rolloff_90",
    "centroid",
    "spread",
    "skewness",
    "kurtosis",
    "peak_hz",
    "trough_hz",
    "entropy",
    "sharpness",
    "cepstral_change",
    *(f"mfcc{order}" for order in range(1, CEPSTRA + 1)),
)
POWER, LOUDNESS, _CROSSINGS, _BANDS = 0, 1, 2, 3
_FLUX, _SLOPE, _ROLLOFF, _CENTROID = 6, 7, 8, 10
_PEAK, _ENTROPY, _SHARPNESS, CEPSTRAL_CHANGE, _MFCC = 14, 16, 17, 18, 19

# Stevens' law: loudness grows as this power of intensity.
LOUDNESS_EXPONENT = 0.3
_NAMED_BANDS_HZ = ((250, 650), (400, 500), (1000, 4000))
_ROLLOFF_SHARES = 0.75, 0.9
_MEL_BANDS = 16
_BIN_HZ = 31.25
# Bands this far below a frame's mean are masked by line noise as often as not.
_MASKING_FLOOR = 1e-3
_TINY = 1e-20
# Frames that are transformed together. With fewer, allocating takes much of the time.
_GROUP = 64

Tables = tuple[Float32s, Float32s, Float32s, Float32s, Float32s, Float32s]


@cache
def tables(band: Band) -> Tables:
    """The constants that `describe_frames` needs for one band."""
    half = round(0.0125 * band.sample_rate)
    hertz = np.arange(math.ceil(band.low_hz / _BIN_HZ), band.high_hz // _BIN_HZ + 1) * _BIN_HZ
    # A Hann window is symmetric, so folding a frame about its centre halves the transform.
    offsets = np.arange(half) + 0.5
    window = np.cos(np.pi * offsets / (2 * half)) ** 2
    window *= math.sqrt(_BIN_HZ / band.sample_rate / np.sum(window**2))
    phases = 2 * np.pi * np.outer(offsets, hertz) / band.sample_rate

    mels = np.linspace(np.log1p(band.low_hz / 700), np.log1p(band.high_hz / 700), _MEL_BANDS + 2)
    edges = 700 * np.expm1(mels)
    triangles = np.array([np.interp(hertz, edges[n : n + 3], [0, 1, 0]) for n in range(_MEL_BANDS)])
    named = np.array([(hertz >= low) & (hertz <= high) for low, high in _NAMED_BANDS_HZ])

    centres = edges[1:-1]
    octaves = np.log2(centres) - np.log2(centres).mean()
    barks = 13 * np.arctan(0.00076 * centres) + 3.5 * np.arctan((centres / 7500) ** 2)
    per_band = [
        octaves / np.sum(octaves**2),
        # Zwicker's sharpness weighting, in acum.
        0.11 * barks * np.maximum(1, 0.066 * np.exp(0.171 * barks)),
        1 / triangles.sum(axis=1),
    ]
    orders = np.outer(np.arange(1, CEPSTRA + 1), np.arange(_MEL_BANDS) + 0.5)
    return (
        padded(window[:, None] * np.cos(phases)),
        padded(window[:, None] * np.sin(phases)),
        hertz.astype(np.float32),
        padded(np.vstack([triangles, named]).T),
        np.array(per_band, np.float32),
        padded(np.cos(np.pi * orders.T / _MEL_BANDS) / _MEL_BANDS),
    )


@kernel
def describe_frames(
    samples: Float32s,
    hop: int,
    first: int,
    tables: Tables,
    shape: Float32s,
    rows: Float32s,
    powers: Float32s,
) -> None:
    """Fill `powers` with the spectra of the frames from `first` on, and those frames' `rows`.

    Frame n is centred on sample `(n + 2) * hop`. `shape` carries the previous frame's unit-length
    magnitudes from call to call.
    """
    cosines, sines, hertz, filters, per_band, cosine_transform = tables
    half, bins, stop = len(cosines), len(hertz), first + len(powers)
    for start in range(first, stop, _GROUP):
        count = min(_GROUP, stop - start)
        spans = samples[(start + 2) * hop - half :]
        shares = power_spectra(spans, hop, count, cosines, sines)
        for frame in range(count):
            row, share = rows[start + frame], shares[frame, :bins]
            copy(share, powers[start - first + frame])
            row[POWER] = _to_shares(share)
            row[_CROSSINGS] = (
                _crossings(spans[frame * hop :][: 2 * half]) * 100 * hop / (2 * half - 1)
            )
            row[_FLUX] = _flux(share, shape)
            _describe_distribution(share, hertz, row)
        energies = np.zeros((count, filters.shape[1]), np.float32)
        add_product(energies, shares, filters)
        for frame in range(count):
            _describe_bands(energies[frame], per_band, bins, rows[start + frame])
        cepstra = np.zeros((count, LINE), np.float32)
        add_product(cepstra, energies, cosine_transform)
        for frame in range(start, start + count):
            change = 0.0
            for order in range(CEPSTRA):
                rows[frame, _MFCC + order] = cepstra[frame - start, order]
                change += (rows[frame, _MFCC + order] - rows[max(frame - 1, 0), _MFCC + order]) ** 2
            rows[frame, CEPSTRAL_CHANGE] = math.sqrt(change)


@kernel
def power_spectra(
    spans: Float32s, hop: int, count: int, cosines: Float32s, sines: Float32s
) -> Float32s:
    """Of `count` frames, given the later half of a windowed basis that is centred on a frame."""
    half = len(cosines)
    folded = np.empty((2, count, half), np.float32)
    for frame in range(count):
        span = spans[frame * hop :]
        fold(span[half:], span, half, folded[0, frame], folded[1, frame])
    return squared_magnitudes(folded[0], folded[1], cosines, sines)


@kernel
def _to_shares(power: Float32s) -> float:
    """Replace each bin's power with its share, and return the total."""
    total = np.float32(0)
    for index in range(len(power)):
        power[index] += np.float32(_TINY)
        total += power[index]
    scale = np.float32(1) / total
    for index in range(len(power)):
        power[index] *= scale
    return float(total)


@kernel
def _crossings(span: Float32s) -> int:
    later = span[1:]
    count = 0
    for index in range(len(later)):
        count += (span[index] < 0) != (later[index] < 0)
    return count


@kernel
def _flux(share: Float32s, shape: Float32s) -> float:
    """Euclidean distance between successive magnitude spectra of unit length."""
    distance = np.float32(0)
    for index in range(len(share)):
        magnitude = np.sqrt(share[index])
        distance += (magnitude - shape[index]) ** 2
        shape[index] = magnitude
    return math.sqrt(distance)


@kernel
def _describe_distribution(share: Float32s, hertz: Float32s, row: Float32s) -> None:
    """Moments, quantiles and entropy of the spectrum, read as a probability distribution."""
    centroid = np.float32(dot(share, hertz))
    second = third = fourth = entropy = np.float32(0)
    for index in range(len(share)):
        distance = hertz[index] - centroid
        weighted = share[index] * distance * distance
        second += weighted
        third += weighted * distance
        fourth += weighted * distance * distance
        entropy -= share[index] * log(share[index])
    spread = math.sqrt(second) + 1e-3
    row[_CENTROID], row[_CENTROID + 1] = centroid, spread
    row[_CENTROID + 2], row[_CENTROID + 3] = third / spread**3, fourth / spread**4

    row[_ENTROPY] = entropy / math.log(len(share))

    index, cumulative = 0, share[0]
    for number, part in enumerate(_ROLLOFF_SHARES):
        while cumulative < part:
            index += 1
            cumulative += share[index]
        row[_ROLLOFF + number] = hertz[index]

    # Positive floats are in the order of their bits, and the extremes of integers vectorise.
    largest, smallest = np.int64(0), np.int64(2**62)
    for index in range(len(share)):
        bits = np.int64(np.float32(share[index]).view(np.int32)) << 16
        largest, smallest = max(largest, bits + (0xFFFF - index)), min(smallest, bits + index)
    row[_PEAK], row[_PEAK + 1] = hertz[0xFFFF - (largest & 0xFFFF)], hertz[smallest & 0xFFFF]


@kernel
def _describe_bands(energies: Float32s, per_band: Float32s, bins: int, row: Float32s) -> None:
    """Loudness, sharpness, slope and band shares. Turns the mel `energies` into decibels."""
    floor, to_decibels = np.float32(_MASKING_FLOOR / bins), np.float32(10 / math.log(10))
    loudness = sharpness = np.float32(0)
    for band in range(_MEL_BANDS):
        specific_loudness = np.exp(log(energies[band]) * np.float32(LOUDNESS_EXPONENT))
        loudness += specific_loudness
        sharpness += specific_loudness * per_band[1, band]
    for band in range(_MEL_BANDS):
        energies[band] = to_decibels * log(energies[band] * per_band[2, band] + floor)
    row[LOUDNESS] = loudness * row[POWER] ** np.float32(LOUDNESS_EXPONENT)
    row[_SHARPNESS] = sharpness / loudness
    row[_SLOPE] = dot(per_band[0], energies)
    for band in range(len(_NAMED_BANDS_HZ)):
        share = energies[_MEL_BANDS + band] + np.float32(_MASKING_FLOOR)
        row[_BANDS + band] = to_decibels * log(share)
