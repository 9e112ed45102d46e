"""Scoring beside a conversation without ever delaying it: the core of the framework plug-ins."""

from dulcet.stream.background.delivery import EventHandler
from dulcet.stream.background.scorer import BackgroundScorer, Options

__all__ = ["BackgroundScorer", "EventHandler", "Options"]
