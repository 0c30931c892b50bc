pytest_plugins = ["quantrepro.pytest_plugin"]
