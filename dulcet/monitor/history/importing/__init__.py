"""Puts recordings of past calls into history, as if a server had heard them at the time."""
