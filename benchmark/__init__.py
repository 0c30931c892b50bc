"""quantrepro beside its peers. README.md in this folder has the method and the figures."""
