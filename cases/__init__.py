"""The cases that ship with quantrepro: one module per report, each beside its history."""
