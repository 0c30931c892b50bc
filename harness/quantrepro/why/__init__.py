"""Finding by experiment what changed in ORT where a bug came or went."""
