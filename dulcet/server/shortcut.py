"""How a connection takes its messages straight from the socket's protocol, and not through ASGI.

Through ASGI each message pauses the socket, wakes a task and resumes the socket, which for 20 ms
frames costs as much as analysing them.
"""

from collections.abc import Callable

GOODBYE_SECONDS = 2.0

SHORTCUT = "dulcet.shortcut"
"""A key of the scope's `state`. While it holds a `Hear`, whole messages go there, in order."""

Hear = Callable[[str | bytes], bool]
"""Takes a message. True wakes the app's `receive`, with a message that has no content."""
