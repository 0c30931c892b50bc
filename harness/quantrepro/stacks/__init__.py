"""Stacks: declaring, selecting, locking and making Python environments."""
