"""Chat from behind a proxy, and with a company's certificate."""

import pytest

from codemate.errors import CodemateError
from codemate.runtime.network import network_variables
from tests.support.providers.asking import ask, model_at
from tests.support.providers.formats import Anthropic, Bedrock, Gemini, OpenAI, Responses
from tests.support.proxies import FAR_HOST, HttpOnlyProxy, Proxy, company_certificate


@pytest.fixture(autouse=True)
def no_network_variables(monkeypatch):
    for name in [*network_variables(), "no_proxy", "NO_PROXY"]:
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def far(serve, tmp_path):
    """`far(Format)` is a server that only its proxy reaches, with that proxy and its authority."""

    def far(kind):
        authority, context = company_certificate(tmp_path)
        server = serve(kind, "From afar.", tls=context)
        server.url = f"https://{FAR_HOST}{server.suffix}"
        return server, serve(Proxy, server.port), authority

    return far


@pytest.mark.parametrize(
    ("kind", "variable", "scheme"),
    [
        (OpenAI, "all_proxy", "socks"),
        (Responses, "HTTPS_PROXY", "http"),
        (Anthropic, "all_proxy", "socks"),
        (Gemini, "HTTPS_PROXY", "http"),
        (Bedrock, "all_proxy", "socks"),
    ],
)
async def test_a_reply_comes_through_the_proxy(far, monkeypatch, kind, variable, scheme):
    server, proxy, authority = far(kind)
    monkeypatch.setenv(variable, f"{scheme}://{proxy.address}")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(authority))
    assert (await ask(model_at(server))).shown() == "From afar."
    assert set(proxy.asked) == {(scheme, FAR_HOST)}


async def test_each_failure_behind_a_proxy_names_its_fix(far, serve, monkeypatch, dead_endpoint):
    server, proxy, _ = far(Anthropic)
    for address, told in [
        (proxy.address, "not trusted.* SSL_CERT_FILE"),
        (dead_endpoint, f"through the proxy {dead_endpoint}.* NO_PROXY"),
        (f"socks5://{serve(HttpOnlyProxy).address}", "through the proxy socks5://.* NO_PROXY"),
        (f"socks4://{proxy.address}", "socks4://.* cannot be used"),
    ]:
        monkeypatch.setenv("HTTPS_PROXY", address)
        with pytest.raises(CodemateError, match=told):
            await ask(model_at(server, max_retries=0))
