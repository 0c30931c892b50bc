"""Other runtimes than the CPU: whether their verdicts are right, and what a trial costs."""
