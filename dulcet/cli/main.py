"""The command group, and the one place that turns errors into one-line messages."""

import atexit
import gc
import importlib
import logging
import os
import pkgutil
import sys
import warnings
from typing import Any

import click

from dulcet.cli import commands
from dulcet.cli.terminal import printable, tolerate_output_encoding, write_utf8
from dulcet.errors import DulcetError

MODULES_BY_EXTRA = {
    "align": ["defusedxml", "docx", "num2words", "pocketsphinx", "pysubs2", "roman"],
    "distil": ["torch"],
    "livekit": ["livekit"],
    "pipecat": ["pipecat"],
    "postgres": ["psycopg"],
    "train": ["matplotlib", "onnx", "scipy", "sklearn", "soundfile"],
}
_OBJECTS_BETWEEN_COLLECTIONS = 100_000
_DATA_FORMATS = ("csv", "json", "jsonl")


class _Dulcet(click.Group):
    def main(self, *args: Any, **kwargs: Any) -> Any:
        tolerate_output_encoding()
        _start_and_exit_quickly()
        return super().main(*args, **kwargs)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{commands.__name__}.{cmd_name}").command
        _write_data_in_utf8(command)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = _show_warning
                return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click exits quietly, as `| head` expects.
        except click.ClickException as error:
            lines = map(printable, error.message.split("\n"))
            error.message = "\n".join(lines)  # type: ignore[misc]
            raise
        except (DulcetError, ModuleNotFoundError, OSError, UnicodeError) as error:
            raise click.ClickException(printable(_describe(error))) from error


def _start_and_exit_quickly() -> None:
    """These would otherwise take nearly half the CPU time of a short command."""
    # OpenBLAS's threads, one for each core, spin for 2**28 cycles when it is loaded.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    # Importing makes very many objects that are never garbage.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)


def _describe(error: Exception) -> str:
    if isinstance(error, UnicodeError):
        return f"a name or address is not valid text: {error}"
    if isinstance(error, OSError):
        place = f"{error.filename}: " if error.filename else ""
        return f"{place}{error.strerror or error}"
    if isinstance(error, ModuleNotFoundError) and error.name:
        package = error.name.partition(".")[0]
        extras = [f"[{extra}]" for extra, names in MODULES_BY_EXTRA.items() if package in names]
        return f"this needs {error.name}: in Dulcet's folder, run pip install '.{''.join(extras)}'"
    return str(error)


def _show_warning(message: Warning | str, *_details: Any, **_named: Any) -> None:
    click.echo(f"Warning: {printable(' '.join(str(message).splitlines()))}", err=True)


def _write_data_in_utf8(command: click.Command) -> None:
    """Make every `--format` option switch standard output to UTF-8 for JSON and CSV."""
    for parameter in command.params:
        if "--format" in parameter.opts:
            parameter.callback = parameter.callback or _on_format
    for subcommand in getattr(command, "commands", {}).values():
        _write_data_in_utf8(subcommand)


def _on_format(_context: click.Context, _parameter: click.Parameter, name: str) -> str:
    if name in _DATA_FORMATS:
        write_utf8()
    return name


@click.group(cls=_Dulcet, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="dulcet")
def main() -> None:
    """Score how likable and attractive a voice sounds, live or from files."""
    if sys.stderr.isatty():
        compiler_log = logging.getLogger("dulcet.features.kernels")
        compiler_log.setLevel(logging.INFO)
        compiler_log.addHandler(logging.StreamHandler())
