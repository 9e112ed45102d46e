"""Stored calls, scores and alerts: writing them, importing them, reading them and erasing them."""
