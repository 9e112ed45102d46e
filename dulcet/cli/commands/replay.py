"""`dulcet replay`."""

from pathlib import Path

import click

from dulcet.cli.options import Number

_PLATFORMS = ["twilio", "telnyx", "audiohook", "jambonz", "asterisk", "stream"]


@click.command("replay")
@click.argument("file", type=click.Path(allow_dash=True))
@click.option(
    "--as",
    "platform",
    type=click.Choice(_PLATFORMS, case_sensitive=False),
    required=True,
    help="The platform to imitate; stream is Dulcet's own protocol.",
)
@click.option("--url", default="ws://127.0.0.1:8765", show_default=True, help="The server.")
@click.option("--speaker", metavar="NAME", help="The agent's name.  [default: the file's]")
@click.option("--channel", type=click.IntRange(min=0), help="The agent's channel in FILE, from 0.")
@click.option("--customer", type=click.Path(), help="A recording for the customer's track.")
@click.option(
    "--speed",
    type=Number(min=0, min_open=True),
    default=1.0,
    show_default=True,
    help="Times real time; inf is as fast as the server reads.",
)
def command(
    file: str,
    platform: str,
    url: str,
    speaker: str | None,
    channel: int | None,
    customer: str | None,
    speed: float,
) -> None:
    """Play a recording to a server as a phone system would.

    FILE is the agent's voice. Prints what the server sends back; its dashboard shows the scores.
    Secrets come from the same DULCET_ variables as the server's.
    """
    import asyncio

    from dulcet.protocols.adapter import Credentials
    from dulcet.protocols.player import replay
    from dulcet.protocols.recorded_call import read_call

    credentials = Credentials.from_environment(serving=False)
    name = click.format_filename(speaker or Path(file).stem)
    call = read_call(file, customer, speaker=name, channel=channel)
    seconds = len(call.samples) / call.sample_rate
    click.echo(f"Playing {seconds:.0f} s of {call.speaker} as {platform}.", err=True)
    asyncio.run(replay(call, platform, url, credentials, speed=speed, on_reply=click.echo))
    click.echo("The call is over. Its scores are on the server's dashboard.", err=True)
