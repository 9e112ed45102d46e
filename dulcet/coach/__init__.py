"""Advice on takes: what was measured, what to change, and which take to keep."""
