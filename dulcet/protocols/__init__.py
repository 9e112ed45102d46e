"""The wire protocols, one to a file, each with the replay that imitates its platform."""
