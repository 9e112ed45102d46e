"""What `dulcet serve` was asked for, in a form that can be handed to a worker."""

from dataclasses import dataclass, field

from dulcet.models.model import DEFAULT_MODEL
from dulcet.server.limits import Limits


@dataclass(frozen=True)
class MonitorSettings:
    """The options of `dulcet serve`. Tokens are read from the environment instead.

    Attributes:
        database: A database URL, or none for the file in the user's data folder.
        retention_days: How long history is kept, or none to leave the database's own period.
        allowed_origins: Other sites whose pages may open websockets.
    """

    model: str = DEFAULT_MODEL
    listeners: tuple[str, ...] = ()
    limits: Limits = field(default_factory=Limits)
    database: str | None = field(default=None, repr=False)
    retention_days: float | None = None
    webhook: str | None = field(default=None, repr=False)
    allowed_origins: tuple[str, ...] = ()
    tls_certificate: str | None = None
    tls_key: str | None = None
