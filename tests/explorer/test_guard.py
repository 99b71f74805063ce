"""What the server refuses. Every request here goes to the test's own server on loopback."""

from urllib.parse import urlsplit

import httpx
import pytest
from reporting.toys import bars

from wherewhat.explorer import guard


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "example.test"},
        {"Host": "localhost.example.test"},
        {"Host": "127.0.0.1.example.test:8642"},
        {"Origin": "http://example.test"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
    ],
)
def test_foreign_hosts_and_origins_are_refused(client, headers):
    assert client.get("/", headers=headers).status_code == 403
    assert client.post("/api/sample", json={"seed": 1}, headers=headers).status_code == 403


@pytest.mark.parametrize("start", ["/", "/0123456789abcdef0123456789abcdef/", "/é/"])
def test_nothing_is_served_without_the_secret(explorer, start):
    with httpx.Client(base_url=f"http://{urlsplit(explorer.url).netloc}", trust_env=False) as other:
        answers = [other.get(start + path) for path in ("", "main.js", "api/model")]
        answers.append(other.post(f"{start}api/name", json={"code": 0, "text": "x"}))
        assert other.get(explorer.url.rstrip("/"), follow_redirects=True).is_success
    assert {answer.status_code for answer in answers} == {403}
    assert not any("set-cookie" in answer.headers for answer in answers)


def test_an_old_address_works_only_in_the_browser_that_used_it(serve, connect):
    with serve(bars()) as first, connect(first) as client:
        cookies = client.get("/").cookies
    with serve(bars(), urlsplit(first.url).port) as second, connect(first) as client:
        assert second.url != first.url
        assert client.get("/api/model").status_code == 403
        client.cookies = cookies
        assert client.get("/api/model").is_success


def test_a_tunnel_from_another_local_port_is_accepted(client):
    headers = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    assert client.post("/api/sample", json={"seed": 1}, headers=headers).status_code == 200


def test_the_page_may_load_only_its_own_files(client):
    policy = client.get("/").headers["Content-Security-Policy"]
    sources = {source for rule in policy.split(";") for source in rule.split()[1:]}
    assert policy.startswith("default-src 'none'")
    assert sources == {"'none'", "'self'", "data:"}
    assert {client.get(path).status_code for path in ("/docs", "/api.py")} == {404}


@pytest.mark.parametrize("declared", [True, False])
def test_an_oversized_upload_is_refused_and_the_server_carries_on(client, monkeypatch, declared):
    monkeypatch.setattr(guard, "MAX_UPLOAD_BYTES", 5_000)
    body = bytes(6_000) if declared else iter([bytes(3_000)] * 2)
    answer = client.post("/api/example", content=body)
    assert (answer.status_code, "limit of 5 kB" in answer.json()["error"]) == (413, True)
    assert client.get("/api/model").is_success


@pytest.mark.parametrize(
    ("path", "body", "message"),
    [
        ("picture", '{"codes": [1]}', "Codes must be"),
        ("picture", '{"codes": [NaN]}', "not valid"),
        ("picture", '{"codes": [1e30]}', "not valid"),
        ("picture", "{", "not valid"),
        ("mask", '{"codes": [], "code": -1}', "There is no code"),
        ("sample", '{"seed": -1}', "not valid"),
        ("example", "", "the file is empty"),
    ],
)
def test_a_bad_request_gets_a_message(client, path, body, message):
    answer = client.post(f"/api/{path}", content=body, headers={"Content-Type": "application/json"})
    assert answer.status_code == 400
    assert message in answer.json()["error"]
