import pytest

from support.model_server import ModelServer


@pytest.fixture
def model(box):
    """A scripted model, at which the Anthropic SDK in `box` is pointed."""
    with ModelServer() as server:
        box.env |= {"ANTHROPIC_BASE_URL": server.url, "ANTHROPIC_API_KEY": "dummy"}
        yield server
