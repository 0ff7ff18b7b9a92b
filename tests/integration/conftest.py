"""A run that leaves these tests out must not import them: their engines may not be installed."""


def pytest_ignore_collect(config):
    return config.getoption("markexpr") not in ("", "integration") or None
