"""The rest source against a server on this machine."""

import base64
import json
from urllib.parse import parse_qs, urlsplit

import pytest

from cartage_dagster import CartageConnection, build_definitions
from tests.support.assets import materialize, specs
from tests.support.needs import free_port
from tests.support.web import Answer, web_site


def page(content, status=200, **headers):
    return Answer(json.dumps(content).encode(), status, headers)


def items(*numbers):
    return [{"n": number} for number in numbers]


def asked(api):
    return [parse_qs(urlsplit(request.url).query) for request in api.requests]


@pytest.fixture
def shop(workspace, api):
    def set_up(connection=None, **options):
        workspace.connection("shop", "rest", **{"url": f"{api.url}/v1", **(connection or {})})
        workspace.pipeline(source={"connection": "shop", "endpoint": "orders", **options})
        return workspace

    return set_up


def numbers(workspace):
    ran = workspace.run()
    assert ran.code == 0, ran.text
    return [row["n"] for row in workspace.jsonl("output/p.jsonl")] if ran.json["read"] else []


def test_offsets(shop, api):
    api.serve("/v1/orders", page({"total": 3, "data": items(1, 2)}), page({"total": 3, "data": items(3)}))
    assert numbers(shop({"paginator": {"type": "offset", "limit": 2}}, params={"plant": "0010"})) == [1, 2, 3]
    assert asked(api) == [{"plant": ["0010"], "limit": ["2"], "offset": [at]} for at in "02"]


def test_a_link_is_followed_unasked_and_a_busy_server_is_asked_again(shop, api):
    api.serve("/v1/orders", page(items(1), Link=f'<{api.url}/v1/more>; rel="next"'))
    api.serve("/v1/more", page({}, 429, **{"Retry-After": "0"}), page(items(2)))
    assert shop().run().counts("ok", "cautions") == (2, [])


def test_paging_that_dlt_cannot_see_is_warned_of(shop, api):
    api.serve("/v1/orders", page({"data": items(1), "weiter": "abc"}))
    assert "records may be missing" in shop().run().json["cautions"][0]
    assert shop(paginator="single_page").run().json["cautions"] == []


@pytest.mark.parametrize(
    ("auth", "header", "value"),
    [
        ({"token": "hush-1"}, "Authorization", "Bearer hush-1"),
        ({"type": "api_key", "name": "X-Key", "api_key": "hush-1"}, "X-Key", "hush-1"),
        (
            {"type": "http_basic", "username": "u", "password": "hush-1"},
            "Authorization",
            f"Basic {base64.b64encode(b'u:hush-1').decode()}",
        ),
    ],
)
def test_logons(shop, api, auth, header, value):
    api.serve("/v1/orders", page(items(1)))
    assert numbers(shop({"auth": auth, "headers": {"X-Client": "{100}"}})) == [1]
    assert (api.requests[0].headers[header], api.requests[0].headers["X-Client"]) == (value, "{100}")


def test_oauth_with_its_own_server(shop, api):
    api.serve("/v1/orders", page(items(1)))
    with web_site() as issuer:
        issuer.serve("/token", page({"access_token": "issued"}), page({}, 401))
        auth = {"type": "oauth2_client_credentials", "access_token_url": f"{issuer.url}/token", "client_id": "me"}
        workspace = shop({"auth": auth | {"client_secret": "hush-1"}})
        assert numbers(workspace) == [1]
        assert "no token was issued" in workspace.cartage("connections", "test", "shop").err
    assert api.requests[0].headers["Authorization"] == "Bearer issued"
    assert b"client_secret=hush-1" in issuer.requests[0].body


def test_a_page_that_fails_loads_nothing_and_shows_no_key(shop, api):
    api.serve("/v1/orders", page({"data": items(1), "next": f"{api.url}/v1/gone"}))
    workspace = shop({"auth": {"type": "api_key", "name": "k", "location": "query", "api_key": "hush/1"}})
    ran = workspace.cartage("--debug", "run", "p")
    assert (ran.code, "404" in ran.text, "hush" in ran.text) == (3, True, False), ran.text
    assert (asked(api)[1], (workspace.root / "output/p.jsonl").exists()) == ({"k": ["hush/1"]}, False)


def test_the_logon_goes_to_no_other_server(shop, api):
    with web_site() as other:
        api.serve("/v1/orders", page({"data": items(1), "next": f"{other.url}/more"}))
        ran = shop({"auth": {"token": "hush-1"}}).run()
    assert (ran.code, "was not sent" in ran.err, other.requests) == (3, True, []), ran.text


def test_a_cursor_is_sent_and_kept(shop, api):
    api.serve("/v1/orders", page(items(5, 6)), page(items(6, 7)))
    workspace = shop(incremental={"cursor": "n", "initial": 5, "start_param": "since"})
    assert [numbers(workspace) for _ in range(2)] == [[5, 6], [7]]
    assert asked(api) == [{"since": ["5"]}, {"since": ["6"]}]


def test_a_range_is_half_open_in_any_zone_and_keeps_no_cursor(shop, api):
    times = ["2026-01-01T22:59:59Z", "2026-01-01T23:00:00Z", "2026-01-02T22:59:59.5Z", "2026-01-02T23:00:00Z"]
    api.serve("/v1/orders", page([{"n": n, "at": times[n]} for n in (2, 0, 1, 3)]))
    start, end = "2026-01-02T00:00:00+01:00", "2026-01-03T00:00:00+01:00"
    cursor = {"cursor": "at", "initial": start, "end_value": end, "start_param": "from", "end_param": "to"}
    assert [numbers(shop(incremental=cursor)) for _ in range(2)] == [[2, 1], [2, 1]]
    assert asked(api) == [{"from": [start], "to": [end]}] * 2


def test_braces_stay_text_but_for_the_cursors(shop, api):
    api.serve("/v1/orders", page(items(1)))
    body = {"query": "{ orders { n } }", "after": "{incremental.start_value}"}
    cursor = {"cursor": "n", "initial": 1}
    assert numbers(shop(method="POST", json=body, params={"f": ["{a.b}", True]}, incremental=cursor)) == [1]
    assert (json.loads(api.requests[0].body), asked(api)) == (body | {"after": 1}, [{"f": ["{a.b}", "true"]}])


@pytest.mark.parametrize(
    ("answer", "options", "code", "said"),
    [
        (page({"data": items(1)}), {"data_selector": "dta"}, 3, "p.yaml:5: the answer of 'orders' has no 'dta'"),
        (page({"data": []}), {"data_selector": "data[*]"}, 0, ""),
        (Answer(b"<html>Log on</html>"), {}, 3, "did not answer in JSON"),
        (page([]), {"paginator": "ofset"}, 2, "p.yaml:5: dlt cannot use this paginator"),
        (page([]), {"paginator": {"type": "offset", "limt": 1}}, 2, "limt"),
        (page([]), {"connection": {"auth": {"type": "http_basic", "username": "u"}}}, 2, "needs 'password'"),
    ],
)
def test_mistakes(shop, api, answer, options, code, said):
    api.serve("/v1/orders", answer)
    ran = shop(**options).run()
    assert (ran.code, said in ran.err) == (code, True), ran.text


@pytest.mark.parametrize(("status", "code", "said"), [(200, 0, "ok"), (404, 0, "does not show"), (401, 3, "401")])
def test_connections_test(shop, api, status, code, said):
    api.serve("/v1", page({}, status))
    ran = shop({"auth": {"token": "hush-1"}}).cartage("connections", "test", "shop")
    assert (ran.code, said in ran.text, api.requests[0].headers["Authorization"]) == (code, True, "Bearer hush-1")


def test_a_server_that_is_down(shop):
    ran = shop({"url": f"http://127.0.0.1:{free_port()}"}).cartage("connections", "test", "shop")
    assert (ran.code, "refused" in ran.err) == (3, True)


def test_in_dagster_it_has_a_kind_and_a_resource(workspace, warehouse, api):
    api.serve("/other/orders", page([{"n": 1, "lines": [{"sku": "0010"}]}]))
    workspace.connection("shop", "rest", url=api.url)
    warehouse.pipeline({"connection": "shop", "endpoint": "orders"}, table_name=None)
    defs = build_definitions(
        workspace.root, resources={"shop": CartageConnection(settings={"url": f"{api.url}/other"})}
    )
    assert (specs(defs)["shop/p_source"].kinds, materialize(defs).failures) == ({"rest"}, {})
    assert warehouse.sql("select sku from raw.orders__lines") == [("0010",)]


@pytest.mark.parametrize(
    ("first", "second", "options"),
    [
        ({"data": items(1, 2)}, {"error": "quota used up"}, {"data_selector": "data"}),
        ({"data": items(1, 2)}, {"error": "quota used up"}, {}),
        ({"data": items(1, 2)}, {"data": None, "error": "quota used up"}, {}),
        (items(1, 2), {"error": "quota used up"}, {}),
    ],
)
def test_an_error_in_place_of_a_later_page_is_not_the_end_of_the_records(shop, api, first, second, options):
    api.serve("/v1/orders", page(first), page(second), page([]))
    workspace = shop(paginator={"type": "offset", "limit": 2, "total_path": None}, **options)
    ran = workspace.run()
    assert (ran.code, "page 2 of 'orders' has no records, but 'error'" in ran.err) == (3, True), ran.text
    assert not (workspace.root / "output/p.jsonl").exists()


@pytest.mark.parametrize(("last", "cautions"), [({"kind": "list"}, 1), ({"kind": "list", "data": []}, 0)])
def test_a_last_page_may_leave_the_list_out(shop, api, last, cautions):
    api.serve("/v1/orders", page({"kind": "list", "data": items(1, 2)}), page(last))
    ran = shop(paginator={"type": "offset", "limit": 2, "total_path": None}).run()
    assert (ran.code, ran.json["ok"], len(ran.json["cautions"])) == (0, 2, cautions)


def test_a_logon_in_the_url_is_pointed_to_auth(shop):
    ran = shop({"url": "https://me:hush-1@127.0.0.1"}).cartage("validate")
    assert (ran.code, "Give it as 'auth'" in ran.text, "hush" in ran.text) == (2, True, False), ran.text
