"""How `dulcet.stream.files` gets samples, on a true clock, from whatever a recorder left."""
