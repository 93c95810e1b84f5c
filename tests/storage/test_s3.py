"""S3 as AWS documents it and moto does not play it, through a relay that is told how to answer."""

import json
import re
import threading
from http.client import HTTPConnection

import pytest
from dagster_aws.s3 import S3Resource

from cartage_core.config.project.project import load_project
from cartage_core.contracts.context import Services
from cartage_core.errors import FatalRunError
from cartage_core.pipelines.environment import open_environment
from cartage_core.state.lock import locked
from cartage_dagster import CartageResource
from tests.support.needs import REPOSITORY
from tests.support.web import Answer, http_server

pytestmark = pytest.mark.slow


def error(status, code):
    return Answer(f"<Error><Code>{code}</Code><Message>no</Message></Error>".encode(), status)


class Relay:
    """`rule(request)` may change the request, or answer in moto's place."""

    def __init__(self, endpoint):
        self.address, self.requests, self.rule = endpoint.removeprefix("http://"), [], lambda request: None

    def __call__(self, request):
        self.requests.append(request)
        return self.rule(request) or self.forward(request)

    def forward(self, request):
        moto = HTTPConnection(self.address)
        headers = {name: value for name, value in request.headers.items() if name != "Expect"}
        moto.request(request.method, request.url, request.body, headers)
        with moto.getresponse() as reply:
            kept = {name: value for name, value in reply.getheaders() if name.lower() in ("etag", "last-modified")}
            return Answer(reply.read(), reply.status, kept)

    def on_next_puts(self, count, answer):
        turns = [answer] * count
        self.rule = lambda request: turns.pop()(request) if turns and request.method == "PUT" else None


@pytest.fixture
def relay(workspace, bucket, s3_endpoint):
    with http_server(relay := Relay(s3_endpoint), continues=True) as url:
        workspace.connection("lake", "s3", **bucket.settings | {"endpoint_url": url})
        workspace.settings(state={"dev": {"connection": "lake", "prefix": "cartage"}})
        yield relay


def folder(workspace, lease_seconds=60, services=None):
    workspace.settings(state={"dev": {"connection": "lake", "prefix": "cartage", "lease_seconds": lease_seconds}})
    with open_environment(load_project(workspace.root), "dev", services) as environment:
        return environment.state_folder("p")


def conflict(request):
    return error(409, "ConditionalRequestConflict")


def test_a_conflict_is_tried_again_and_is_never_a_lost_race(workspace, relay):
    store = folder(workspace).store
    relay.on_next_puts(2, conflict)
    tag = store.swap("k", b"1", None)
    relay.on_next_puts(5, conflict)
    with pytest.raises(FatalRunError, match="ConditionalRequestConflict"):
        store.swap("k", b"2", tag)
    assert store.swap("k", b"2", tag)
    relay.on_next_puts(1, conflict)
    assert store.swap("k", b"3", tag) is None


def test_a_lease_outlives_conflicts_and_a_write_that_arrived_without_its_answer(workspace, relay, bucket):
    def arrives_unanswered(request):
        relay.forward(request)
        return error(400, "IncompleteBody")

    lease = locked(folder(workspace), "run 1")
    with lease as check:
        relay.on_next_puts(2, conflict)
        assert lease._write()
        relay.on_next_puts(1, arrives_unanswered)
        with pytest.raises(FatalRunError):
            lease._write()
        assert lease._write()
        check()
        bucket.put("cartage/p/dev/lock.json", '{"taken": "by another run"}')
        assert not lease._write()


@pytest.mark.parametrize("host", [None, CartageResource(s3=S3Resource(max_attempts=10))], ids=["command", "dagster"])
def test_timeouts_and_attempts_come_from_the_lease(workspace, relay, host):
    config = folder(workspace, 120, host and Services(s3_client=host.s3_client)).store._client.meta.config
    assert (config.connect_timeout, config.read_timeout, config.retries["total_max_attempts"]) == (10, 10, 3)


def test_a_request_that_hangs_is_given_up_and_sent_again(workspace, relay):
    store, released = folder(workspace, 24).store, threading.Event()
    relay.on_next_puts(1, lambda request: error(500 if released.wait(24) else 403, "TooLate"))
    assert store.swap("k", b"1", None)
    assert [request.method for request in relay.requests][:2] == ["PUT", "PUT"]
    released.set()


@pytest.mark.parametrize("ignored", [None, "If-Match", "If-None-Match"])
def test_connections_test_proves_conditional_writes_and_leaves_nothing(workspace, relay, bucket, ignored):
    relay.rule = lambda request: request.headers.pop(ignored, None) and None
    ran = workspace.cartage("connections", "test", "lake")
    said = "does not honour conditional writes" if ignored else "it honours conditional writes"
    assert (ran.code, said in ran.text, bucket.keys()) == (3 if ignored else 0, True, []), ran.text


def test_a_bucket_that_holds_no_state_is_not_written_to(workspace, relay):
    workspace.settings()
    assert workspace.cartage("connections", "test", "lake").code == 0
    assert {request.method for request in relay.requests} == {"GET"}


def test_a_failure_inside_a_200_is_a_failure(workspace, relay):
    body = b"<DeleteResult><Error><Key>cartage/b</Key><Code>AccessDenied</Code></Error></DeleteResult>"
    relay.rule = lambda request: Answer(body)
    with pytest.raises(FatalRunError, match=r"1 of 2 objects were not deleted, first s3://.*/cartage/b: AccessDenied"):
        folder(workspace).store.delete_all(["a", "b"])


@pytest.mark.parametrize("lacking", [None, "s3:ListBucket", "s3:GetObject", "s3:PutObject", "s3:DeleteObject"])
def test_the_manuals_policy_is_enough_and_has_nothing_to_spare(workspace, relay, bucket, orders, lacking):
    policy = json.loads(
        re.search(r'```json\n(\{\n  "Version".*?)```', (REPOSITORY / "docs/reference/deployment.md").read_text(), re.S)[
            1
        ]
    )
    allowed = set(re.findall(r"s3:[A-Z]\w+", json.dumps(policy))) - {lacking}

    def enforce(request):
        key = request.path.partition(bucket.name)[2].lstrip("/")
        actions = {"GET": "s3:GetObject" if key else "s3:ListBucket", "PUT": "s3:PutObject"}
        if actions.get(request.method, "s3:DeleteObject") not in allowed or (key and not key.startswith("cartage/")):
            return error(403, "AccessDenied")
        answer = relay.forward(request)
        return error(403, "AccessDenied") if answer.status == 404 and "s3:ListBucket" not in allowed else answer

    relay.rule = enforce
    assert workspace.cartage("connections", "test", "lake").code == (3 if lacking else 0)
    orders.file(1)
    if lacking is None:
        assert [orders.run().code, orders.cartage("state", "show", "p").code] == [0, 0]
    if lacking == "s3:ListBucket":
        assert "Without s3:ListBucket" in orders.run().err
