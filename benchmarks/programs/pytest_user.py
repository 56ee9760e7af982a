"""Work through pytest, in a project with a mcpeak.toml. CALLS is the number of its cases."""

import os

import mcpeak

CALLS = int(os.environ["CALLS"])

test_check = mcpeak.check_tests()


def test_inspect(mcp_client):
    assert len(mcp_client.tools()) > 1


def test_mock(mcp_server, mcp_mock, mcp_connect):
    definition = "shop.mock.json"
    session = mcp_connect(mcp_mock(definition)[1] if mcp_server.urls else mcpeak.Mock(definition))
    for number in range(CALLS):
        assert not session.call("get_0", text=str(number)).refused
