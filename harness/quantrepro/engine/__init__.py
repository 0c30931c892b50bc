"""Running jobs in stacks, each in a process of its own, and observing them."""
