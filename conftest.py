import pytest

pytest_plugins = [
    "tests.support.databases",
    "tests.support.http",
    "tests.support.remote",
    "tests.support.clouds",
    "tests.support.migrating",
]


def pytest_addoption(parser):
    parser.addoption(
        "--no-skips",
        action="store_true",
        help="fail a test that skips for any reason but the absence of the public test files",
    )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        reason = str(report.longrepr)
        if "DONKEY_PUBLIC_FILES" not in reason:
            report.outcome, report.longrepr = "failed", reason
    return report
