"""Talkers, teams, traits, skipped stretches, and calls that have no score.

The scores, which are most of a history, only gain columns and are not rewritten.
"""

import secrets
from typing import Any

from alembic import op
from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Integer, Text, false, text, true

revision = "2"
down_revision = "1"


def upgrade() -> None:
    _add("dulcet_about", Text, "", "salt")
    op.execute(
        text("UPDATE dulcet_about SET version = 2, salt = :salt").bindparams(
            salt=secrets.token_hex(16)
        )
    )
    _upgrade_models()
    _upgrade_calls()
    _add("dulcet_scores", Integer, "0", "talker", "syllables")
    _add("dulcet_scores", Double, None, "brightness_hz", "pause_fraction")
    _add("dulcet_scores", JSON, "{}", "traits")
    _add("dulcet_alerts", Integer, None, "talker")
    _add("dulcet_alerts", Double, None, "cleared_at")
    op.execute("UPDATE dulcet_alerts SET talker = 0 WHERE about = 'voice'")
    _create_tables()
    if _is_postgres():
        # The planner's statistics would keep copies of the commonest names.
        for table in ("calls", "scores", "skips", "alerts"):
            op.execute(f"ALTER TABLE dulcet_{table} ALTER COLUMN speaker SET STATISTICS 0")


def _upgrade_models() -> None:
    _add("dulcet_models", JSON, "{}", "scale")
    percentiles = "percentiles" if _is_postgres() else "json(percentiles)"
    scale = _json_object(id="id", name="name", noise="noise", percentiles=percentiles)
    op.execute(f"UPDATE dulcet_models SET scale = {scale}")
    with op.batch_alter_table("dulcet_models") as models:
        models.drop_column("noise")
        models.drop_column("percentiles")


def _upgrade_calls() -> None:
    op.drop_index("ix_dulcet_calls_speaker", "dulcet_calls")
    with op.batch_alter_table("dulcet_calls") as calls:
        calls.alter_column("likability", nullable=True)
        calls.alter_column("stderr", nullable=True)
    _add("dulcet_calls", Text, "", "team", "file", "error")
    _add("dulcet_calls", Boolean, true(), "is_listed")
    _add("dulcet_calls", Boolean, false(), "has_line_trouble")
    _add("dulcet_calls", Text, None, "named_by")
    _add("dulcet_calls", Integer, None, "talker")
    _add("dulcet_calls", Double, "0", "scatter")
    _add("dulcet_calls", Double, None, "syllables_per_s")
    _add("dulcet_calls", JSON, "{}", "traits", "skipped")
    _add("dulcet_calls", JSON, "[]", "talkers")
    same_channel = "stream = dulcet_calls.stream AND channel = dulcet_calls.channel"
    op.execute(f"""
        UPDATE dulcet_calls SET
            named_by = 'stream',
            talker = 0,
            has_line_trouble = EXISTS (
                SELECT 1 FROM dulcet_alerts WHERE {same_channel} AND about = 'line'
            ),
            (scatter, syllables_per_s) = (
                SELECT
                    coalesce(sum(
                        speech_seconds
                        * (likability - dulcet_calls.likability)
                        * (likability - dulcet_calls.likability)
                    ), 0),
                    sum(speech_seconds * syllables_per_s) / sum(speech_seconds)
                FROM dulcet_scores WHERE {same_channel}
            )
    """)
    totals = ["talker", "utterances", "speech_seconds", "likability", "stderr", "scatter"]
    talker = _json_object(**{name: name for name in [*totals, "syllables_per_s"]})
    array = "json_build_array" if _is_postgres() else "json_array"
    op.execute(f"UPDATE dulcet_calls SET talkers = {array}({talker})")
    op.create_index("ix_dulcet_calls_speaker", "dulcet_calls", ["speaker", "started_ms", "stream"])


def _create_tables() -> None:
    op.create_table(
        "dulcet_skips",
        Column("stream", Text, primary_key=True),
        Column("channel", Integer, primary_key=True),
        Column("start", Double, primary_key=True),
        Column("end", Double, nullable=False),
        Column("speaker", Text, nullable=False),
        Column("reason", Text, nullable=False),
        Column("hint", Text),
        Column("time_ms", BigInteger, nullable=False, index=True),
    )
    # It only listed streams that were open during an erasure, and none outlives an upgrade.
    op.drop_table("dulcet_erased")
    op.create_table(
        "dulcet_erased",
        Column("name_hash", Text, primary_key=True),
        Column("time_ms", BigInteger, nullable=False),
        Column("is_finished", Boolean, nullable=False),
    )
    op.create_table(
        "dulcet_ended_sessions",
        Column("id", Text, primary_key=True),
        Column("expires_ms", BigInteger, nullable=False),
    )


def _add(table: str, kind: Any, default: Any, *names: str) -> None:
    """Add columns, which may be null only if they have no default."""
    for name in names:
        op.add_column(table, Column(name, kind, nullable=default is None, server_default=default))


def _json_object(**fields: str) -> str:
    function = "json_build_object" if _is_postgres() else "json_object"
    pairs = ", ".join(f"'{name}', {value}" for name, value in fields.items())
    return f"{function}({pairs})"


def _is_postgres() -> bool:
    return op.get_bind().dialect.name == "postgresql"
