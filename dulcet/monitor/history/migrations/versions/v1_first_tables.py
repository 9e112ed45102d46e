"""The first tables. A history of format 1 has them already, with no record of this migration."""

from typing import Any

from alembic import op
from sqlalchemy import JSON, BigInteger, Column, Double, Integer, Text, inspect

revision = "1"
down_revision = None


def _required(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name in names]


def _personal_table(name: str, *columns: Column[Any]) -> None:
    op.create_table(
        name,
        Column("stream", Text, primary_key=True),
        Column("channel", Integer, primary_key=True),
        *columns,
        *_required(Text, "speaker"),
        Column("time_ms", BigInteger, nullable=False, index=True),
    )
    op.create_index(f"ix_{name}_speaker", name, ["speaker", "time_ms"])


def upgrade() -> None:
    if inspect(op.get_bind()).has_table("dulcet_about"):
        return
    op.create_table(
        "dulcet_about",
        Column("version", Integer, primary_key=True, autoincrement=False),
        *_required(Double, "retention_days"),
    )
    op.execute("INSERT INTO dulcet_about VALUES (1, 90)")
    op.create_table(
        "dulcet_models",
        Column("id", Text, primary_key=True),
        *_required(Text, "name"),
        *_required(Double, "noise"),
        *_required(JSON, "percentiles"),
    )
    _personal_table(
        "dulcet_calls",
        *_required(Text, "call", "protocol", "model"),
        Column("started_ms", BigInteger, nullable=False, index=True),
        *_required(Integer, "utterances"),
        *_required(Double, "seconds", "speech_seconds", "likability", "stderr"),
    )
    _personal_table(
        "dulcet_scores",
        Column("utterance", Integer, primary_key=True),
        *_required(Text, "call", "model"),
        *_required(Double, "start", "end", "speech_seconds"),
        *_required(Double, "likability", "percentile", "attractiveness"),
        *_required(Double, "pitch_hz", "pitch_range_st", "syllables_per_s"),
        *_required(Double, "level_dbfs", "snr_db", "clipped_fraction"),
        *_required(JSON, "listeners"),
    )
    _personal_table(
        "dulcet_alerts",
        Column("kind", Text, primary_key=True),
        Column("at", Double, primary_key=True),
        *_required(Text, "about"),
    )
    op.create_table(
        "dulcet_erased", Column("stream", Text, primary_key=True), *_required(BigInteger, "time_ms")
    )
