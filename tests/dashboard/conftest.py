import pytest

from tests.dashboard.harness import PATIENCE_MS, Dashboard, chromium


@pytest.fixture
def dashboard(tmp_path):
    """Starts one in `tmp_path`, or in `folder`, with these arguments."""
    started = []

    def start(*arguments, folder=tmp_path, browser=None):
        started.append(Dashboard(folder, *arguments, browser=browser))
        return started[-1]

    yield start
    for each in started:
        each.close()


# Playwright keeps an event loop running in this thread, so it must not outlast its module.
@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    """Fails its test on a script error, a breach of the policy or a request to elsewhere."""
    faults = []
    opened = browser.new_page(viewport={"width": 1440, "height": 900})
    opened.set_default_timeout(PATIENCE_MS)
    opened.on("pageerror", lambda error: faults.append(str(error)))
    opened.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
    own = ("http://127.0.0.1:", "data:")
    opened.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
    yield opened
    opened.close()
    assert not faults
