"""Runs the examples in the README and the docs."""

import ast
import asyncio
import os
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from dulcet.cli.main import main
from dulcet.stream.client import DEFAULT_URL
from tests.docs.folder import furnish, write_study
from tests.docs.pages import PAGES, Command, examples, names_another_server
from tests.servers import serving
from tests.signals import speech

DEFAULT_PORT = DEFAULT_URL.rpartition(":")[2]


@pytest.fixture(scope="module")
def study(tmp_path_factory, data):
    folder = tmp_path_factory.mktemp("study")
    write_study(folder, data)
    return folder


@pytest.fixture(scope="module")
def server():
    with serving() as running:
        yield running


def check_options(command, arguments):
    """Raises `UsageError` for what click would refuse, other than a file that is not there."""
    while isinstance(command, click.Group) and not arguments[0].startswith("-"):
        name, *arguments = arguments
        command = command.get_command(click.Context(command), name)
        assert command is not None, f"there is no command {name}"
    if "--help" in arguments or "--version" in arguments:
        return
    try:
        command.make_context("dulcet", list(arguments))
    except click.MissingParameter:
        raise
    except click.BadParameter as error:
        if not isinstance(error.param.type, click.Path | click.File):
            raise


def run_command(command, server):
    words, arguments = command.words, command.dulcet_arguments
    if arguments and "--out" in arguments:  # Pages show several ways to make the same folder.
        shutil.rmtree(arguments[arguments.index("--out") + 1], ignore_errors=True)
    redirected = words[-2:-1] == [">"]
    needs_shell = any(character in "".join(words) for character in "$*~")
    if arguments == words[1 : -2 if redirected else None] and not needs_shell:
        # In this process, which saves each command a second of imports.
        url = ["--url", server.ws] if arguments[0] == "replay" else []
        result = CliRunner().invoke(main, [*arguments, *url], catch_exceptions=False)
        assert result.exit_code == 0, f"{command.line}\n{result.output}"
        if redirected:
            Path(words[-1]).write_bytes(result.stdout_bytes)
        return
    assert "replay" not in words, "a replay in a pipeline would not reach this test's server"
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    script = f'curl() {{ command curl --fail-with-body "$@"; }}\n{command.line}'
    result = subprocess.run(
        ["bash", "-o", "pipefail", "-c", script],
        env=os.environ | {"PATH": path},
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    assert result.returncode == 0, f"{command.line}\n{result.stderr.decode()}"


def run_python(source, page, namespace):
    code = compile(source, page.name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    if coroutine := eval(code, namespace):
        asyncio.run(coroutine)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_dulcet_command_has_valid_options(page):
    for example in examples(page.read_text()):
        if isinstance(example, Command) and example.dulcet_arguments:
            check_options(main, example.dulcet_arguments)


def can_run(example):
    return example.can_run if isinstance(example, Command) else True


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if any(map(can_run, examples(page.read_text())))],
    ids=lambda page: page.name,
)
def test_the_examples_run(page, study, server, tmp_path, monkeypatch):
    def to_this_server(code):
        return code.replace(f":{DEFAULT_PORT}", f":{server.http.rpartition(':')[2]}")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    furnish(tmp_path, study, page.read_text(), to_this_server)
    namespace = {"__name__": "__main__", "samples": speech(), "audio": speech()}
    for example in filter(can_run, examples(page.read_text())):
        if isinstance(example, Command):
            run_command(Command(to_this_server(example.line), is_marked=False), server)
        else:
            assert not names_another_server(example), "mark this block as not run"
            assert "connect(" not in example or "://" in example, "name the server's address"
            run_python(to_this_server(example), page, namespace)


def test_a_wrong_example_would_be_caught():
    page = "<!-- not run: slow -->\n```sh\ndulcet score a.wav \\\n  --colour | head\n```\n"
    [command] = examples(page)
    assert not command.can_run
    with pytest.raises(click.NoSuchOption):
        check_options(main, command.dulcet_arguments)
