"""Asking people: the listening test, one listener's calibration, and ranking voices for them."""
