"""Reports: what results and histories say, for people and programs."""
