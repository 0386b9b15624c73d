"""What cryloop says when something other than Label Studio answers at its address."""

import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import jwt
import pytest

from cryloop import UserError
from cryloop_labeling.studio.client import Client, StudioDown
from cryloop_labeling.studio.server import TOKEN_VARIABLE, Access
from tests.support.people import personal_token


class Proxy(BaseHTTPRequestHandler):
    """Passes requests on to Label Studio, or gives the server's `fault` in their place."""

    def reply(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.server.fault:
            status, headers = self.server.fault
            headers, content = {"Content-Type": "text/html", **headers}, b"<html>A page</html>"
        else:
            url = self.server.target + self.path
            real = httpx.request(self.command, url, headers=dict(self.headers), content=body)
            status, content = real.status_code, real.content
            headers = {"Content-Type": real.headers["content-type"]}
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = reply

    def log_message(self, *_):
        pass


@pytest.fixture
def proxy(server):
    server.ensure_running()
    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        proxy.target, proxy.url = server.access.url, f"http://127.0.0.1:{proxy.server_port}"
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        yield proxy
        proxy.shutdown()


@pytest.fixture(scope="module", params=["legacy", "personal"])
def token(server, request):
    server.ensure_running()
    with personal_token(server) as personal:
        yield personal if request.param == "personal" else server.access.token


@pytest.mark.parametrize(
    ("fault", "waits", "advice"),
    [
        ((502, {}), True, "status 502"),
        ((200, {}), False, "Check studio.url"),
        ((401, {}), False, "Check studio.url"),
        ((404, {}), False, "Check studio.url"),
        ((301, {"Location": "/moved/"}), False, "redirects to .*/moved/. Set studio.url"),
        ((302, {"Location": "/sso?state=secret"}), False, r"redirects to .*/sso\. Set studio.url"),
    ],
)
def test_a_proxys_page_is_explained(proxy, token, fault, waits, advice):
    client = Client(Access(proxy.url, token, proxy.url))
    proxy.fault = fault
    with pytest.raises(UserError, match=advice) as raised:
        client.invitation()
    assert isinstance(raised.value, StudioDown) == waits
    proxy.fault = None
    assert "token=" in client.invitation()


def test_an_expired_token_and_an_address_with_no_scheme_say_what_to_change(
    project, cli, monkeypatch
):
    expired = jwt.encode({"token_type": "refresh", "exp": int(time.time()) - 60}, "k" * 32)
    monkeypatch.setenv(TOKEN_VARIABLE, expired)
    flags = ["-p", project.folder, "--set", "studio.url=127.0.0.1"]
    message = cli("round", *flags, fails=True)
    assert "expired" in message and TOKEN_VARIABLE in message
    monkeypatch.setenv(TOKEN_VARIABLE, "0" * 40)
    assert "must start with https://" in cli("round", *flags, fails=True)
