"""Tables of voices, judgements and features, as spreadsheets and survey tools save them.

This package needs no extra.
"""

from dulcet.training.tables.comparisons import Comparisons, read_comparisons
from dulcet.training.tables.features import FeatureTable, read_features
from dulcet.training.tables.ratings import TARGETS, Ratings, read_ratings
from dulcet.training.tables.sheet import Sheet, read_sheet
from dulcet.training.tables.voices import Recording, Voices, read_voices, table_path
from dulcet.training.tables.writer import write_table

__all__ = [
    "TARGETS",
    "Comparisons",
    "FeatureTable",
    "Ratings",
    "Recording",
    "Sheet",
    "Voices",
    "read_comparisons",
    "read_features",
    "read_ratings",
    "read_sheet",
    "read_voices",
    "table_path",
    "write_table",
]
