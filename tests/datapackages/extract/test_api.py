import base64
import gzip
import threading
import zlib
from urllib.parse import parse_qs, urlsplit

import pytest

from cartage_core.config.package.descriptor import load_package
from cartage_core.contracts.context import Services
from cartage_core.datapackages import workflow
from cartage_core.datapackages.run import PackageOptions, PhaseContext
from cartage_core.errors import FatalRunError
from tests.support.dpetl import BAD, GOOD, OLD, table
from tests.support.needs import free_port
from tests.support.tls import server_context
from tests.support.web import Answer, http_server, web_site

pytestmark = pytest.mark.usefixtures("waits")
CUT = Answer(GOOD[:14], headers={"Content-Length": len(GOOD)})
PAGE = b"\n<!DOCTYPE html>\n<html><body><table><tr><th>id</th></tr><tr><td>1</td></tr></table></body></html>"
ZIPPED = gzip.compress(GOOD, compresslevel=0)


def encoded(body, coding="gzip", **headers):
    return Answer(body, headers={"Content-Encoding": coding, **headers})


def redirect(url, cookie=None):
    return Answer(status=302, headers={"Location": url, "Set-Cookie": cookie})


def api(url, name="t", **source):
    return table(name, sources=[{"method": "GET", "path": url, **source}], dpetl_extract={"mode": "api"})


@pytest.fixture
def old(folder):
    folder.write("raw/t.csv", OLD)
    yield
    assert (folder.names("raw"), folder.read("raw/t.csv")) == (["t.csv"], OLD)


def test_each_part_is_saved_beside_the_descriptor_from_the_first_source(folder, site):
    site.serve("/v1/a.csv", GOOD)
    site.serve("/v1/b.csv", OLD)
    resource = api(f"{site.url}/v1", method="Post") | {"path": "raw/a.csv", "extrapaths": ["raw/b.csv"]}
    resource["sources"].append({"title": "Only a credit"})
    folder.package(resource, at="datapackages/x")
    assert " VALID " in folder.succeeds("extract").out
    assert [folder.read(f"datapackages/x/raw/{name}.csv") for name in "ab"] == [GOOD, OLD]
    assert [(request.method, request.body) for request in site.requests] == [("POST", b"")] * 2
    assert not folder.names("raw")


def test_references_are_resolved_and_params_keep_their_spelling(folder, site):
    site.serve("/t.csv", GOOD)
    folder.write(".env", "API_KEY=from-dotenv")
    folder.write(".cartage/secrets.yaml", "api: {token: from-secrets}")
    folder.write(
        "datapackage.yaml",
        f"""
        resources:
          - name: t
            path: raw/t.csv
            dpetl_extract: {{mode: api}}
            sources:
              - method: get
                path: {site.url}
                headers: {{Authorization: "Bearer ${{secret:api.token}}", X-Version: 2.10}}
                params: {{key: "${{env:API_KEY}}", unit: 010, day: 2024-01-31, in: [a&b, 2]}}
        """,
    )
    folder.succeeds("extract")
    (request,) = site.requests
    assert (request.headers["Authorization"], request.headers["X-Version"]) == ("Bearer from-secrets", "2.10")
    expected = {"key": ["from-dotenv"], "unit": ["010"], "day": ["2024-01-31"], "in": ["a&b", "2"]}
    assert parse_qs(urlsplit(request.url).query) == expected


def test_netrc_gives_a_login_unless_the_source_has_one(folder, site):
    site.serve("/t.csv", GOOD)
    folder.write(".netrc", "machine 127.0.0.1 login ana password netrc").chmod(0o600)
    for headers in (None, {"Authorization": "own"}):
        folder.package(api(site.url, headers=headers))
        folder.succeeds("extract")
    basic = f"Basic {base64.b64encode(b'ana:netrc').decode()}"
    assert [request.headers["Authorization"] for request in site.requests] == [basic, "own"]


def test_a_missing_secret_stops_the_package_before_any_request(folder, site):
    folder.package(api(site.url, "a"), api(site.url, "b", headers={"X-Key": "${secret:key}"}))
    assert "CARTAGE_SECRET__KEY" in folder.fails("extract")
    assert not site.requests


@pytest.mark.usefixtures("old")
@pytest.mark.parametrize(
    ("answer", "requests", "reason"),
    [
        (CUT, 4, "the connection was cut"),
        (encoded(ZIPPED[:-13], **{"Content-Length": None}), 4, "the connection was cut"),
        (encoded(ZIPPED[:-13]), 4, "the connection was cut"),
        (encoded(ZIPPED[:-1]), 4, "the connection was cut"),
        (encoded(ZIPPED + ZIPPED[:12]), 4, "the connection was cut"),
        (encoded(ZIPPED.replace(b"Ana", b"Eva")), 4, "the answer is damaged"),
        (encoded(ZIPPED + ZIPPED.replace(b"Ana", b"Eva")), 4, "the answer is damaged"),
        (encoded(zlib.compress(GOOD, 0)[:-9], "deflate"), 4, "the connection was cut"),
        (encoded(b""), 4, "the connection was cut"),
        (encoded(GOOD, "br"), 1, "compressed with 'br'"),
        (Answer(GOOD, 202), 4, "HTTP 202 Accepted, which is not the data"),
        (Answer(GOOD, 201, {"Location": "/jobs/1"}), 1, "HTTP 201"),
        *[(Answer(GOOD, status), 1, f"HTTP {status}") for status in (205, 206, 207, 226, 304)],
        (Answer(status=500), 4, "HTTP 500"),
        (Answer(status=404), 1, "HTTP 404"),
        (Answer(status=204), 1, "HTTP 204"),
        (Answer(status=429, headers={"Retry-After": 86400}), 1, "HTTP 429"),
        (Answer(PAGE), 1, "a web page instead of raw/t.csv"),
        (Answer(BAD), 1, "[type-error] 1 occurrence"),
        (Answer(b""), 1, "INVALID"),
    ],
)
def test_a_bad_answer_leaves_the_old_file(folder, site, answer, requests, reason):
    site.serve("/t.csv", answer)
    folder.package(api(site.url, stream=True))
    assert reason in folder.fails("extract")
    assert len(site.requests) == requests


@pytest.mark.parametrize(
    "answer",
    [
        encoded(ZIPPED, "X-GZIP", **{"Content-Length": None}),
        encoded(gzip.compress(GOOD[:9]) + gzip.compress(GOOD[9:]) + b"\r\n"),
        encoded(zlib.compress(GOOD), "deflate"),
        encoded(zlib.compress(GOOD, wbits=-15), "deflate"),
        encoded(gzip.compress(zlib.compress(GOOD)), "deflate, gzip"),
        encoded(GOOD, "utf-8"),
        Answer(GOOD, 201),
        Answer(GOOD, 203),
    ],
)
def test_a_whole_answer_is_saved_however_it_travels(folder, site, answer):
    site.serve("/t.csv", answer)
    folder.package(api(site.url))
    assert (folder.succeeds("extract", "-q").err, folder.read("raw/t.csv")) == ("", GOOD)


def test_a_compressed_answer_may_be_far_larger_than_it_travels(folder, site):
    content = b"id,name\n" + b"1,Ana\n" * 200_000
    site.serve("/t.csv", encoded(gzip.compress(content) * 2))
    folder.package(api(site.url))
    folder.succeeds("extract", "-nv")
    assert folder.read("raw/t.csv") == content * 2


def test_an_answer_without_a_known_end_gives_a_warning(folder, site):
    site.serve("/t.csv", Answer(GOOD, headers={"Content-Length": None}))
    folder.package(api(site.url))
    assert "a cut connection would go unnoticed" in folder.succeeds("extract").err


def test_a_range_is_saved_if_it_was_asked_for(folder, site):
    site.serve("/t.csv", Answer(GOOD, 206))
    folder.package(api(site.url, headers={"Range": "bytes=0-18"}))
    folder.succeeds("extract")
    assert folder.read("raw/t.csv") == GOOD


def test_an_export_that_is_not_ready_is_asked_for_again_but_not_started_again(folder, site, waits):
    site.serve("/t.csv", *[Answer(OLD, 202, {"Retry-After": 20})] * 2, GOOD)
    folder.package(api(site.url, method="post"))
    assert "HTTP 202" in folder.fails("extract")
    folder.package(api(site.url))
    folder.succeeds("extract")
    assert (folder.read("raw/t.csv"), waits) == (GOOD, [20])


def test_a_page_is_accepted_where_the_format_says_so(folder, site):
    site.serve("/t.xls", PAGE)
    folder.package(api(site.url) | {"path": "raw/t.xls", "format": "html", "schema": {"fields": [{"name": "id"}]}})
    folder.succeeds("extract")
    assert folder.read("raw/t.xls") == PAGE


def test_passing_failures_are_retried_from_the_start(folder, site, waits):
    site.serve("/t.csv", CUT, Answer(status=503), Answer(status=429, headers={"Retry-After": 7}), GOOD)
    folder.package(api(site.url))
    folder.succeeds("extract")
    assert (folder.read("raw/t.csv"), folder.names("raw"), waits) == (GOOD, ["t.csv"], [0.5, 1, 7])


@pytest.mark.usefixtures("old")
def test_a_silent_server_times_out(folder):
    done = threading.Event()
    with http_server(lambda request: done.wait() and Answer()) as url:
        folder.package(api(url, timeout=0.05, retries=0))
        text = folder.fails("extract")
        done.set()
    assert "timed out" in text


@pytest.mark.usefixtures("old")
def test_no_part_is_replaced_unless_all_arrive(folder, site):
    site.serve("/t.csv", GOOD)
    folder.package(api(site.url) | {"path": ["raw/t.csv", "raw/u.csv"]})
    assert "u.csv failed: HTTP 404" in folder.fails("extract")


def test_invalid_data_ends_the_run_unless_flags_say_otherwise(folder, site):
    for name, content in {"t": BAD, "new": BAD, "last": GOOD}.items():
        site.serve(f"/{name}.csv", content)
    folder.package(*(api(site.url, name) for name in ("t", "new", "last")))
    folder.write("raw/t.csv", OLD)
    folder.fails("extract")
    assert folder.names("raw") == ["t.csv"]
    assert "replaces nothing" in folder.succeeds("extract", "--no-stop").err
    assert [folder.read(f"raw/{name}.csv") for name in ("t", "new", "last")] == [OLD, BAD, GOOD]
    assert folder.succeeds("extract", "--no-validate").out == ""
    assert folder.read("raw/t.csv") == BAD


@pytest.mark.parametrize("header", ["typed-into-the-file", "typed-into-the-file\nwith a line break"])
def test_credentials_reach_no_output(folder, header):
    url = f"http://ana:url-password@127.0.0.1:{free_port()}"
    folder.package(api(url, headers={"X-Pass": header}, params={"k": "typed-as-a-param", "e": "${env:KEY}"}))
    text = folder.fails("extract", "--verbose", KEY="from-the-environment") + folder.read("dpetl.debug.log").decode()
    assert "/t.csv failed" in text
    assert not [word for word in ("url-password", "typed-", "from-the-environment") if word in text]


def test_headers_follow_a_redirect_only_on_the_same_host(folder, site):
    with web_site() as other:
        site.serve("/t.csv", Answer(status=302, headers={"Location": "/moved"}))
        site.serve("/moved", Answer(status=302, headers={"Location": f"{other.url}/file"}))
        other.serve("/file", Answer(gzip.compress(GOOD), headers={"Content-Encoding": "gzip"}))
        folder.package(api(site.url, headers={"X-Api-Key": "key", "Accept": "text/csv"}))
        folder.succeeds("extract")
    assert [request.headers.get("X-Api-Key") for request in site.requests + other.requests] == ["key", "key", None]
    assert (other.requests[0].headers["Accept"], folder.read("raw/t.csv")) == ("text/csv", GOOD)


def test_cookies_go_to_their_own_host_and_to_no_other(folder, site):
    with web_site() as other:
        site.serve("/t.csv", redirect("/moved", "step=1"))
        site.serve("/moved", redirect(other.url.replace("127.0.0.1", "localhost") + "/logon", "session=new"))
        other.serve("/logon", redirect("/done", "theirs=1"))
        other.serve("/done", redirect(f"{site.url}/file"))
        site.serve("/file", GOOD)
        site.serve("/u.csv", OLD)
        resource = api(site.url, headers={"cookie": "session=old; lang=pt"})
        folder.package(resource | {"path": ["raw/t.csv", "raw/u.csv"]})
        folder.succeeds("extract")
    first, moved, back, next_part = (set(request.headers["Cookie"].split("; ")) for request in site.requests)
    assert (first, moved) == ({"session=old", "lang=pt"}, {"session=old", "lang=pt", "step=1"})
    assert back == next_part == {"session=new", "lang=pt", "step=1"}
    assert [request.headers.get("Cookie") for request in other.requests] == [None, "theirs=1"]


@pytest.mark.parametrize(("cookie", "sent"), [("a=1", None), ("a=1; Domain=city.test", "a=1")])
def test_a_cookie_reaches_a_host_below_its_own_only_if_it_says_so(folder, site, cookie, sent):
    site.serve("/t.csv", redirect("http://files.city.test/file", cookie))
    site.serve("/file", GOOD)
    folder.package(api("http://city.test", headers={"Cookie": "own=1"}))
    folder.succeeds("extract", HTTP_PROXY=site.url)
    assert [request.headers.get("Cookie") for request in site.requests] == ["own=1", sent]


def test_a_proxy_from_dotenv_is_used_unless_no_proxy_exempts_the_host(folder, site):
    with web_site() as proxy:
        proxy.serve("/t.csv", OLD)
        site.serve("/t.csv", GOOD)
        folder.write(".env", f"HTTP_PROXY={proxy.url.replace('//', '//ana:p%40ss@')}")
        folder.package(api(site.url))
        folder.succeeds("extract")
        assert folder.read("raw/t.csv") == OLD
        assert base64.b64decode(proxy.requests[0].headers["Proxy-Authorization"].split()[1]) == b"ana:p@ss"
        folder.succeeds("extract", NO_PROXY="127.0.0.1")
        assert folder.read("raw/t.csv") == GOOD


def test_certificates_are_verified(folder, waits):
    with web_site(server_context(folder.root)) as site:
        site.serve("/t.csv", GOOD)
        folder.package(api(site.url))
        assert "CERTIFICATE_VERIFY_FAILED" in folder.fails("extract")
        assert not waits
        folder.succeeds("extract", REQUESTS_CA_BUNDLE="cert.pem")


@pytest.mark.parametrize(
    ("sources", "problem"),
    [
        (None, "has mode 'api' but no 'sources'"),
        ([{"path": "http://127.0.0.1:1"}], "'method' is missing"),
        ([{"method": "get", "path": "data/export"}], "'path' is not valid"),
    ],
)
def test_an_incomplete_source_is_named(folder, sources, problem):
    folder.package(table(sources=sources, dpetl_extract={"mode": "api"}))
    assert problem in folder.fails("extract")


def test_a_request_key_without_effect_is_pointed_out(folder, site):
    site.serve("/t.csv", GOOD)
    folder.package(api(site.url, json={"year": 2024}, title="Credit"))
    warnings = folder.succeeds("extract", "--quiet").err.splitlines()
    assert [line.split(": ")[-1] for line in warnings] == ["'json' has no effect on the request."]


def test_a_host_gets_progress_and_results_and_lends_its_secrets(folder, site):
    content, steps = b"id,name\n" + b"1,Ana\n" * 100_000, []
    site.serve("/t.csv", content)
    package = load_package(folder.package(table("static"), api(site.url, headers={"X-Key": "${secret:key}"})))
    host = PhaseContext(folder.root, {}, Services(secret={"key": "lent"}.get, on_progress=steps.append))
    (done,) = workflow.extract(package, PackageOptions(only=("t",)), host).resources
    assert (done.bytes, done.report.rows, site.requests[0].headers["X-Key"]) == (len(content), 100_000, "lent")
    assert [(phase.name, phase.done and phase.done(), phase.total) for phase in steps] == [
        ("fetching t", None, None),
        ("downloading raw/t.csv", len(content), len(content)),
        ("validating t", 100_000, None),
    ]


def test_an_error_reaches_a_host_masked_and_unchained(folder, site):
    package = load_package(folder.package(api(site.url + "/${secret:key}")))
    with pytest.raises(FatalRunError) as raised:
        workflow.extract(package, PackageOptions(), PhaseContext(folder.root, {"CARTAGE_SECRET__KEY": "path-secret"}))
    assert "/****/t.csv failed: HTTP 404" in str(raised.value)
    assert (raised.value.__cause__, raised.value.__context__) == (None, None)
    assert "path-secret" not in raised.value.trace
