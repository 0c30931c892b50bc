"""quantrepro beside its peers. `nox -s benchmark` runs these; docs/performance.md has the figures."""
