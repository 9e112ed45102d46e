"""Write the JavaScript client's event types from the event schema: python scripts/make_types.py"""

import json
import subprocess
from pathlib import Path

ROOT = Path(__file__).parent.parent
SCHEMA_FILE = ROOT / "docs" / "events.schema.json"
TYPES_FILE = ROOT / "dulcet" / "stream" / "browser" / "events.d.ts"
GENERATOR = "json-schema-to-typescript@15.0.4"
BANNER = "// Generated from the event schema by scripts/make_types.py."


def event_types() -> str:
    schema = json.loads(SCHEMA_FILE.read_text(encoding="utf-8"))
    # The fields that other outputs add to an event never reach this client.
    del schema["properties"], schema["type"]
    schema["title"] = "DulcetEvent"
    for definition in schema["$defs"].values():
        fields = definition.get("properties", {})
        if "type" in fields:
            # `Error` alone would hide JavaScript's own.
            definition["title"] += "Event"
        if known := fields.get("reason", {}).get("examples"):
            # A newer server may give other reasons. This form keeps the known ones in completions.
            fields["reason"]["tsType"] = " | ".join([*map(json.dumps, known), "(string & {})"])
    options = ["--additionalProperties=false", f"--bannerComment={BANNER}"]
    return subprocess.run(
        ["npx", "--yes", "--prefer-offline", f"--package={GENERATOR}", "json2ts", *options],
        input=json.dumps(schema),
        stdout=subprocess.PIPE,
        encoding="utf-8",
        check=True,
    ).stdout


if __name__ == "__main__":
    TYPES_FILE.write_text(event_types(), encoding="utf-8")
