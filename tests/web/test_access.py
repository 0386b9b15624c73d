"""The token in front of the local pages."""

import asyncio

import httpx
from starlette.responses import PlainTextResponse

from cryloop.web.access import TokenGate, read_token


def visit(jar, token, address, **headers):
    """Asks a page that is guarded by `token`, as a browser with these cookies would."""

    async def get():
        gate = TokenGate(PlainTextResponse("inside"), token, "<a> page")
        transport = httpx.ASGITransport(gate)
        async with httpx.AsyncClient(transport=transport, cookies=jar.jar) as client:
            return await client.get(address, headers=headers, follow_redirects=True)

    return asyncio.run(get())


def test_a_wrong_token_is_named_and_a_pasted_space_is_not_wrong():
    jar = httpx.Cookies()
    asked = visit(jar, "right", "http://127.0.0.1/any/path")
    assert asked.status_code == 401 and "wrong" not in asked.text and "&lt;a&gt;" in asked.text
    for token in ("other", "é"):
        refused = visit(jar, "right", f"http://127.0.0.1/?token={token}")
        assert refused.status_code == 401 and "That token is wrong" in refused.text
    opened = visit(jar, "right", "http://127.0.0.1/?token=+right%20%0A&view=map")
    assert opened.text == "inside" and opened.url == "http://127.0.0.1/?view=map"
    assert opened.headers["cache-control"] == "no-store"


def test_the_whole_address_may_be_pasted_for_the_token():
    for token, status in (("right", 200), ("rightly", 401), ("", 401)):
        pasted = httpx.QueryParams(token=f"Open https://cot:8765/?token={token}\n█▀█")
        assert visit(httpx.Cookies(), "right", f"http://127.0.0.1/?{pasted}").status_code == status


def test_two_pages_in_one_browser_keep_their_own_cookies():
    jar = httpx.Cookies()
    pages = {"one": "http://127.0.0.1:1/", "two": "http://127.0.0.1:2/"}
    for token, address in pages.items():
        assert visit(jar, token, address).status_code == 401
        visit(jar, token, f"{address}?token={token}")
    assert [visit(jar, *page).text for page in pages.items()] == ["inside", "inside"]
    assert visit(jar, "one", pages["one"], origin="http://127.0.0.1:2").status_code == 401


def test_a_token_is_private_and_kept(tmp_path):
    token = read_token(tmp_path / "token")
    assert len(token) >= 32 and read_token(tmp_path / "token") == token
    assert (tmp_path / "token").stat().st_mode & 0o077 == 0
