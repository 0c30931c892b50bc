"""The symptoms that cases name: finding them in a log or a trial, and what to tell the reporter."""
