import datetime as dt
import json
import re
import time

import pytest

from cartage_core.datapackages.load import publication
from tests.support.dpetl import BAD, GOOD, OLD, table
from tests.support.github import APP_ID, TOKEN, Refusal, mocked_github, served_github
from tests.support.tls import private_pem, server_context
from tests.support.web import tunnel_proxy

pytestmark = pytest.mark.usefixtures("waits")
TARGET = {"owner": "ana", "repo": "data"}


@pytest.fixture
def github(folder, tmp_path):
    with mocked_github(tmp_path / "github") as github:
        folder.environ |= github.environ
        yield github


@pytest.fixture
def served(folder, tmp_path):
    with served_github(tmp_path / "github", server_context(folder.root)) as github:
        folder.environ |= github.environ | {"REQUESTS_CA_BUNDLE": "cert.pem"}
        yield github


@pytest.fixture
def package(written):
    def write(files=None, target=(), **keys):
        written(files or {"data/t.csv": GOOD}, dpetl_load=TARGET | dict(target), **keys)

    write()
    return write


def app(**more):
    return {"GH_APP_ID": APP_ID, "GH_APP_PRIVATE_KEY": private_pem(), **more}


def writes(github):
    return [request.path for request in github.requests if request.method != "GET"]


@pytest.mark.parametrize("target", [{}, {"owner": "city", "level": "orgs", "visibility": "public"}])
def test_a_missing_repository_is_created_and_gets_one_commit(folder, github, package, target):
    package({"data/t.csv": GOOD, "out/sub//ação.bin": bytes(range(256))}, target)
    ran = folder.succeeds("load")
    repository = github.repositories[f"{(TARGET | target)['owner']}/data"]
    files = repository.files()
    assert (files["data/t.csv"], files["out/sub/ação.bin"], len(files)) == (GOOD, bytes(range(256)), 4)
    assert json.loads(files["datapackage.json"]) == {k: v for k, v in folder.json().items() if k != "dpetl_load"}
    newest, _initial = repository.subjects()
    assert re.fullmatch(r"update data package at: \d{4}-\d\d-\d\dT\d\d:\d\d:\d\d", newest)
    assert repository.private == (not target)
    assert repository.head[:12] in ran.out


def test_only_what_changed_is_sent_and_only_our_old_files_are_deleted(folder, github, package):
    repository = github.add("ana/data", {"data/notes.md": b"theirs"}, branch="release/1")
    package({"data/same.csv": OLD, "data/t.csv": OLD, "data/gone.csv": BAD})
    folder.succeeds("load")
    github.requests.clear()
    package({"data/same.csv": OLD, "data/t.csv": GOOD})
    assert "deleted  data/gone.csv" in folder.succeeds("load").out
    assert set(repository.files()) == {"data/notes.md", "data/same.csv", "data/t.csv", "datapackage.json"}
    assert (len(github.calls("POST", "blobs")), len(repository.subjects())) == (2, 3)


def test_a_new_time_alone_makes_no_commit_but_a_new_title_does(folder, github, package):
    folder.succeeds("load")
    github.requests.clear()
    package(updated_at="2026-02-02T00:00:00")
    assert "ana/data is up to date" in folder.succeeds("load").out
    assert not writes(github)
    package(title="New")
    assert folder.succeeds("load").out.startswith("changed  datapackage.json\nCommitted")


def test_deletions_come_from_a_large_and_untidy_old_descriptor(folder, github, package):
    paths = [["a.csv", "./old//b.csv"], "never/committed.csv", "old", "../up.csv", "http://127.0.0.1/x", None]
    old = {"description": "x" * 1_100_000, "resources": [{"path": path} for path in paths] + [{"extrapaths": ["c"]}, 1]}
    files = dict.fromkeys(["a.csv", "old/b.csv", "old/theirs.csv", "c"], OLD)
    repository = github.add("ana/data", files | {"datapackage.json": json.dumps(old).encode()})
    folder.succeeds("load")
    assert set(repository.files()) == {"old/theirs.csv", "data/t.csv", "datapackage.json"}


def test_an_unreadable_old_descriptor_is_replaced(folder, github, package):
    repository = github.add("ana/data", {"datapackage.json": b"\xff<<<<", "a.csv": OLD})
    folder.succeeds("load")
    assert (repository.files()["a.csv"], json.loads(repository.files()["datapackage.json"])["name"]) == (OLD, "p")


def test_a_moved_branch_is_built_on_again_without_force(folder, github, package):
    repository = github.add("ana/data", {"README.md": b"one"})
    github.before("PATCH", "refs", lambda: repository.commit({"theirs.md": b"meanwhile"}))
    folder.succeeds("load")
    assert set(repository.files()) == {"README.md", "theirs.md", "data/t.csv", "datapackage.json"}
    assert [json.loads(call.body)["force"] for call in github.calls("PATCH")] == [False, False]
    assert len(github.calls("POST", "blobs")) == 2


def test_a_protected_branch_is_a_failure(folder, github, package):
    repository = github.add("ana/data", {"README.md": b"one"})
    github.before("PATCH", "refs", Refusal(422, "Changes must be made through a pull request."), times=9)
    assert "through a pull request" in folder.fails("load")
    assert (len(github.calls("PATCH")), len(repository.subjects())) == (5, 1)


def test_an_empty_repository_is_seeded(folder, github, package):
    repository = github.add("ana/data")
    folder.succeeds("load")
    assert repository.files()["data/t.csv"] == GOOD


def test_a_new_repository_is_waited_for(folder, github, package):
    github.before("GET", "git/ref/", Refusal(409, "Git Repository is empty."), times=2)
    folder.succeeds("load")
    assert (len(github.repositories["ana/data"].subjects()), github.calls("PUT")) == (2, [])


@pytest.mark.parametrize(
    ("refusal", "problem"),
    [
        (Refusal(401, "Bad credentials"), "401: Bad credentials"),
        (Refusal(403, "SAML enforcement"), "403: SAML enforcement"),
        (Refusal(502, "Bad gateway"), "too many 502"),
    ],
)
def test_only_not_found_means_that_the_repository_is_missing(folder, served, package, refusal, problem):
    served.before("GET", "repos/ana/data", refusal, times=9)
    text = folder.fails("load", "--verbose")
    assert problem in text
    assert TOKEN not in text
    assert not writes(served)


def test_a_repository_is_not_created_under_another_user(folder, github, package):
    package(target={"owner": "bo"})
    assert "the token belongs to 'ana'" in folder.fails("load")
    assert not writes(github)


def test_a_public_repository_is_refused_unless_the_package_says_public(folder, github, package):
    github.add("ana/data", {"README.md": b"one"}, private=False)
    assert "is public, but" in folder.fails("load")
    assert not writes(github)
    package(target={"visibility": "public"})
    folder.succeeds("load")


@pytest.mark.parametrize("named", [True, False])
def test_two_packages_cannot_share_a_repository(folder, github, written, named):
    for name in "ab":
        written({f"{name}.csv": GOOD}, at=f"datapackages/{name}", name=name if named else None, dpetl_load=TARGET)
    assert "also the repository of datapackages/a" in folder.fails("load")
    if named:
        assert "holds package 'a'" in folder.fails("load", "-d", "datapackages/b")
    assert set(github.repositories["ana/data"].files()) == {"README.md", "a.csv", "datapackage.json"}


def test_a_dry_run_lists_the_changes_and_writes_nothing(folder, github, package):
    lines = folder.succeeds("load", "--dry-run").out.splitlines()
    assert lines[1:] == ["created  ana/data", "added    data/t.csv", "added    datapackage.json"]
    assert not writes(github)
    folder.succeeds("load")
    github.requests.clear()
    package({"u.csv": OLD})
    lines = folder.succeeds("load", "--dry-run").out.splitlines()
    assert lines[1:] == ["added    u.csv", "changed  datapackage.json", "deleted  data/t.csv"]
    assert not writes(github)


@pytest.mark.parametrize(
    ("resource", "problem"),
    [
        ({"hash": "sha256:" + "0" * 64}, "does not match the hash"),
        ({"hash": "0" * 32}, "does not match the hash"),
        ({"bytes": 1}, "does not match the hash"),
        ({"hash": "crc:1"}, "cannot check a 'crc' hash"),
        ({"path": "absent.csv"}, "cannot read"),
        ({"path": "datapackage.json"}, "the descriptor's own path"),
        ({"schema": {"fields": [{"name": "id", "anonymize": {"method": "sha256"}}]}}, "not been anonymized"),
    ],
)
def test_files_that_are_not_as_described_are_refused_before_any_request(folder, github, package, resource, problem):
    package(resource=resource)
    assert problem in folder.fails("load", "--no-validate", "--no-stop")
    assert not github.requests


def test_an_oversized_file_is_refused_before_any_request(folder, github, package):
    package(resource={"hash": None, "bytes": None})
    with (folder.root / "data/t.csv").open("wb") as file:
        file.truncate(publication.LARGEST_FILE + 1)
    assert "larger than GitHub's limit of 100 MiB: data/t.csv" in folder.fails("load")
    assert not github.requests


def test_a_blob_that_the_api_refuses_is_named(folder, github, package):
    github.before("POST", "blobs", Refusal(422, "input was too large to process"))
    assert "cannot send data/t.csv" in folder.fails("load")


def test_a_file_that_changes_after_its_check_is_not_published(folder, github, package):
    github.before("GET", "repos/ana/data", lambda: folder.write("data/t.csv", BAD))
    assert "changed while" in folder.fails("load")
    assert not github.calls("POST", "blobs")


def test_validation_comes_first_and_only_when_asked_for(folder, github, package):
    package({"t.csv": BAD}, resource={"schema": table()["schema"]})
    assert "INVALID" in folder.fails("load", "--validate-before")
    assert not github.requests
    assert "INVALID" not in folder.succeeds("load").out


@pytest.mark.parametrize("name", ["t", "renamed"])
def test_an_output_from_before_an_anonymize_rule_is_not_published(folder, github, name):
    resource = table()
    folder.write("raw/t.csv", GOOD)
    folder.package(resource, dpetl_load=TARGET)
    folder.succeeds("transform")
    resource["schema"]["fields"][1]["anonymize"] = {"method": "aes_siv"}
    folder.package(resource | {"name": name}, dpetl_load=TARGET)
    assert "ANONYMIZE_SECRET_KEY" in folder.fails("transform")
    assert "other 'anonymize' rules" in folder.fails("load")
    assert not github.requests
    folder.succeeds("transform", ANONYMIZE_SECRET_KEY="${secret:key}", CARTAGE_SECRET__KEY="0" * 64)
    folder.succeeds("load")


@pytest.mark.parametrize("change", [{"repo": "other"}, {"path": "hr"}, {"enabled": False}])
def test_nothing_goes_to_a_destination_that_was_changed_after_the_transform(folder, github, change):
    folder.write("raw/t.csv", GOOD)
    folder.package(table(), dpetl_load=TARGET)
    folder.succeeds("transform")
    folder.package(table(), dpetl_load=TARGET | change)
    assert "'dpetl_load' is not that of datapackage.json" in folder.fails("load") and not github.requests


def test_instructions_and_credentials_are_not_published(folder, github):
    folder.write("t.csv", GOOD)
    folder.write(
        "datapackage.yaml",
        """
        x-request: &request {headers: {X-Key: hidden-1}}
        x-extract: &extract {mode: cli, arguments: [hidden-2]}
        owner_org: kept
        sources: [{title: Kept, params: {key: hidden-3}}]
        resources:
          - name: t
            path: t.csv
            sources: [{<<: *request, method: get, path: "https://ana:hidden-4@example.com/x", params: {delimiter: ","}}]
            dpetl_extract: {<<: *extract, shell: true}
            dpetl_transform: {format: csv}
        dpetl_schedule: {dagster: {cron: "0 6 * * *"}}
        dpetl_load: {owner: ana, repo: data}
        """,
    )
    assert "Run 'dpetl transform' first" in folder.fails("load", "-d", "datapackage.yaml")
    folder.succeeds("transform")
    folder.succeeds("load", "-d", "datapackage.yaml")
    files = github.repositories["ana/data"].files()
    assert not re.search(rb"hidden|dpetl|headers|params", files["datapackage.json"])
    published = json.loads(files["datapackage.json"])
    assert (published["owner_org"], published["sources"]) == ("kept", [{"title": "Kept"}])
    assert published["resources"][0]["sources"] == [{"method": "get", "path": "https://example.com/x"}]
    assert published["resources"][0]["dialect"] == folder.json()["resources"][0]["dialect"]
    assert "t.csv" not in files


@pytest.mark.parametrize("account", ["repos/ana/data", "orgs/ana", "users/ana", "given"])
def test_an_app_wins_over_a_token_and_finds_its_installation(folder, github, package, account):
    repository = github.add("ana/data", {"README.md": b"one"})
    github.installations[account] = 7
    given = {"GH_APP_INSTALLATION_ID": "7"} if account == "given" else {}
    folder.succeeds("load", **app(GH_APP_PRIVATE_KEY=private_pem().replace("\n", "\\n"), **given))
    assert repository.files()["data/t.csv"] == GOOD
    assert github.calls("PATCH")[0].headers["Authorization"] == "token installation-token-1"


def test_an_app_renews_its_token_before_it_expires(folder, github, package):
    github.installations["orgs/ana"], github.token_lifetime = 7, dt.timedelta(minutes=1)
    package(target={"level": "orgs"})
    folder.succeeds("load", **app())
    assert len(github.tokens) > 2


@pytest.mark.parametrize(
    ("variables", "problem"),
    [
        ({"GH_APP_ID": "", "GH_TOKEN": ""}, "no GitHub credentials"),
        ({"GH_APP_PRIVATE_KEY": "", "GH_TOKEN": ""}, "not set: GH_APP_PRIVATE_KEY"),
        ({"GH_APP_PRIVATE_KEY": "key.pem"}, "is not a private key"),
        ({"GH_APP_INSTALLATION_ID": "x"}, "is not a number"),
        ({"GH_APP_INSTALLATION_ID": "7"}, "cannot create a personal repository"),
        ({}, "is not installed for 'ana'"),
    ],
)
def test_unusable_credentials_are_explained(folder, github, package, variables, problem):
    github.installations["users/someone-else"] = 7
    assert problem in folder.fails("load", **app(**variables))


@pytest.mark.parametrize("status", [403, 429])
@pytest.mark.parametrize(("method", "pattern"), [("POST", "blobs"), ("PATCH", "refs")])
def test_rate_limits_are_waited_out(folder, served, package, waits, status, method, pattern):
    reset = {"x-ratelimit-remaining": 0, "x-ratelimit-reset": int(time.time()) + 900}
    served.before(method, pattern, Refusal(status, "You have exceeded a secondary rate limit"))
    served.before(method, pattern, Refusal(status, "Slow down", **{"Retry-After": 17}))
    served.before(method, pattern, Refusal(status, "API rate limit exceeded for user", **reset))
    assert f"answered {status}. Trying again in 17 s" in folder.succeeds("load").err
    assert [seconds for seconds in waits if seconds > 1] == [60, 17, pytest.approx(900, abs=100)]
    assert served.repositories["ana/data"].files()["data/t.csv"] == GOOD


def test_every_request_of_an_app_goes_through_the_proxy_of_dotenv(folder, served, package):
    served.add("ana/data", {"README.md": b"one"})
    served.installations["users/ana"] = 7
    with tunnel_proxy() as proxy:
        folder.write(".env", f"HTTPS_PROXY={proxy.address}")
        folder.succeeds("load", **app())
    assert len(proxy.tunnels) == len(served.requests) > 5


@pytest.mark.parametrize("as_app", [False, True])
def test_the_hourly_limit_on_creating_content_is_outlasted(folder, served, package, waits, as_app):
    repository = served.add("ana/data", {"README.md": b"one"})
    served.installations["users/ana"] = 7
    served.clock, served.content_limits = lambda: time.time() + sum(waits), {3600: 4}
    package({"a.csv": GOOD, "b.csv": OLD})
    folder.succeeds("load", **(app() if as_app else {}))
    assert [seconds for seconds in waits if seconds > 1] == [60, 120, 240, 480, 960, 1920]
    assert repository.files()["b.csv"] == OLD


def test_a_commit_without_files_is_built_on(folder, github, package):
    repository = github.add("ana/data")
    repository.commit({})
    folder.succeeds("load")
    assert (set(repository.files()), len(repository.subjects())) == ({"data/t.csv", "datapackage.json"}, 2)


@pytest.mark.parametrize(("method", "pattern"), [("POST", "user/repos"), ("PUT", "contents"), ("PATCH", "refs")])
def test_a_request_that_is_repeated_after_a_lost_reply_does_no_harm(folder, served, package, method, pattern):
    if method == "PUT":
        served.add("ana/data")
    served.lose_reply(method, pattern)
    assert "Committed" in folder.succeeds("load").out
    repository = served.repositories["ana/data"]
    assert (len(served.calls(method, pattern)), len(repository.subjects())) == (2, 2)
    assert repository.files()["data/t.csv"] == GOOD


def test_a_public_repository_that_appears_meanwhile_is_refused(folder, github, package):
    github.before("POST", "user/repos", lambda: github.add("ana/data", {"README.md": b"one"}, private=False))
    assert "is public, but" in folder.fails("load")
    assert not github.calls("POST", "blobs")


def test_a_taken_name_that_the_token_cannot_see_is_explained(folder, github, package):
    github.add("ana/data")
    github.before("GET", "repos/ana/data", Refusal(404, "Not Found"), times=2)
    assert "name already exists" in folder.fails("load")
