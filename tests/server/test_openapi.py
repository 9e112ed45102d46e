"""docs/openapi.yaml, checked against a running server."""

import json
from dataclasses import fields
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator
from openapi_spec_validator import validate
from referencing import Registry, Resource

from dulcet.protocols.adapter import Credentials
from dulcet.server import errors
from dulcet.server.score_route import SCORE_PATH, ScoreOptions
from dulcet.stream.scorer import SAMPLE_FILE
from tests.monitor.desk import Reader, monitored

DOCS = Path(__file__).parents[2] / "docs"
SPEC = yaml.safe_load((DOCS / "openapi.yaml").read_text())
EVENTS = Resource.from_contents(json.loads((DOCS / "events.schema.json").read_text()))
SCORE = SPEC["paths"][SCORE_PATH]["post"]


@pytest.fixture(scope="module")
def server(native, tmp_path_factory):
    folder = tmp_path_factory.mktemp("history")
    with monitored(native, folder, credentials=Credentials("reads")) as desk:
        yield desk


def resolved(node):
    if "$ref" not in node:
        return node
    _, section, kind, name = node["$ref"].split("/")
    return SPEC[section][kind][name]


def checked_status(reply):
    """The status of a reply whose type and body are as described."""
    responses = SPEC["paths"][reply.url.path][reply.request.method.lower()]["responses"]
    described = resolved(responses.get(str(reply.status_code)) or responses["default"])
    media_type = reply.headers["content-type"].partition(";")[0]
    body = reply.json() if media_type == "application/json" else reply.text
    registry = Registry().with_resource("events.schema.json", EVENTS)
    Draft202012Validator(described["content"][media_type]["schema"], registry=registry).validate(
        body
    )
    return reply.status_code


def test_it_is_valid_openapi():
    validate(SPEC, base_uri=(DOCS / "openapi.yaml").as_uri())


def test_it_lists_every_option_and_status_of_scoring():
    options = {parameter["name"] for parameter in SCORE["parameters"]}
    assert options == {field.name for field in fields(ScoreOptions)} | {"filename"}
    assert set(map(int, SCORE["responses"])) == {200, 400, *errors._STATUSES.values()}


def test_scoring_answers_as_described_and_keeps_to_the_stated_ranges(server):
    sample = SAMPLE_FILE.read_bytes()
    assert checked_status(server.request("POST", SCORE_PATH, files={"file": sample})) == 200
    assert checked_status(Reader(server.http).request("POST", SCORE_PATH)) == 401
    for parameter in SCORE["parameters"]:
        for bound, step in (("minimum", -1), ("maximum", 1)):
            if (limit := parameter["schema"].get(bound)) is not None:
                for value, status in ((limit, 200), (limit + step, 400)):
                    query = {"sample_rate": 8000, parameter["name"]: value}
                    reply = server.request("POST", SCORE_PATH, content=bytes(640), params=query)
                    assert checked_status(reply) == status, query


@pytest.mark.parametrize("path", [path for path, item in SPEC["paths"].items() if "get" in item])
def test_each_other_route_answers_as_described(server, path):
    operation = SPEC["paths"][path]["get"]
    examples = {"speaker": "Ada", "team": "Sales", "week": "2026-03-02", "time_zone": "Asia/Tokyo"}
    parameters = [resolved(each) for each in operation.get("parameters", [])]
    query = {each["name"]: examples[each["name"]] for each in parameters}
    assert checked_status(server.get(path, **query)) == 200
    is_open = operation.get("security") == []
    assert checked_status(Reader(server.http).get(path, **query)) == (200 if is_open else 401)
    needs_more = any(each.get("required") for each in parameters)
    assert checked_status(server.get(path)) == (400 if needs_more else 200)
