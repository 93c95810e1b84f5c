"""The part of GitHub's REST API that publishing uses, on top of real bare git repositories."""

import base64
import datetime as dt
import json
import math
import os
import re
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

import jwt
import responses

from tests.support import needs
from tests.support.tls import private_key
from tests.support.web import Answer, Request, http_server

TOKEN, USER, APP_ID = "token-of-the-test-user", "ana", "4711"
EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
GIT_ENVIRON = {
    **{f"GIT_{role}_NAME": "Test" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "test@example.com" for role in ("AUTHOR", "COMMITTER")},
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
}


class Git:
    def __init__(self, folder):
        self.folder = folder

    def __call__(self, *arguments, **options):
        return self.bytes(*arguments, **options).decode().strip()

    def bytes(self, *arguments, stdin=b"", **variables):
        command, environ = [needs.program("git"), *map(str, arguments)], os.environ | GIT_ENVIRON | variables
        return subprocess.run(
            command, cwd=self.folder, env=environ, input=stdin, capture_output=True, check=True
        ).stdout

    def files(self, revision="HEAD"):
        names = self("ls-tree", "-rz", "--name-only", revision).split("\0")
        return {name: self.bytes("show", f"{revision}:{name}") for name in names if name}

    def subjects(self):
        return self("log", "--format=%s").splitlines()


class Repository(Git):
    def __init__(self, folder, private=True, branch="main"):
        super().__init__(folder)
        self.private, self.branch = private, branch
        folder.mkdir(parents=True)
        self("init", "--bare", "--template=", "--initial-branch", branch)

    @property
    def head(self):
        return self("for-each-ref", "--format=%(objectname)", f"refs/heads/{self.branch}")

    def tree(self, base, blobs):
        """`base` with `blobs` laid over it; None deletes a path."""
        lines = "".join(
            f"100644 {blob}\t{path}\0" if blob else f"0 {'0' * 40}\t{path}\0" for path, blob in blobs.items()
        )
        with tempfile.TemporaryDirectory() as folder:
            index = {"GIT_INDEX_FILE": f"{folder}/index"}
            self("read-tree", base or "--empty", **index)
            self("update-index", "-z", "--index-info", stdin=lines.encode(), **index)
            return self("write-tree", **index)

    def commit(self, files, message="by someone else"):
        blobs = {path: self("hash-object", "-w", "--stdin", stdin=content) for path, content in files.items()}
        head = self.head
        commit = self("commit-tree", self.tree(head, blobs), "-m", message, *(["-p", head] if head else []))
        self("update-ref", "HEAD", commit)


class Refusal(Exception):
    def __init__(self, status, message, errors=(), **headers):
        self.answer = Answer(json.dumps({"message": message, "errors": errors}).encode(), status, headers)


class GitHub:
    """`before(method, pattern, action)` runs an action, or raises a Refusal, ahead of the next matching requests.

    `lose_reply` carries the next matching request out, and answers 502. `content_limits` are the requests that may
    create content in so many seconds of `clock`; every write counts, as GitHub does not say which do.
    """

    def __init__(self, folder):
        self.folder, self.url = Path(folder), None
        self.repositories, self.requests, self.installations = {}, [], {}
        self.tokens, self.token_lifetime, self._hooks = [TOKEN], dt.timedelta(hours=1), []
        self.clock, self.content_limits = time.time, {60: 80, 3600: 500}
        self._written, self._expiries, self._lost = [], {}, []

    @property
    def environ(self):
        return {"GH_API_URL": self.url, "GH_TOKEN": TOKEN}

    def add(self, name, files=None, **settings):
        repository = self.repositories[name] = Repository(self.folder / name, **settings)
        if files:
            repository.commit(files)
        return repository

    def before(self, method, pattern, action, times=1):
        self._hooks += [(method, pattern, action)] * times

    def lose_reply(self, method, pattern):
        self._lost.append((method, pattern))

    def calls(self, method, pattern=""):
        return [one for one in self.requests if one.method == method and re.search(pattern, one.path)]

    def __call__(self, request):
        self.requests.append(request)
        try:
            for hook in [h for h in self._hooks if h[0] == request.method and re.search(h[1], request.path)][:1]:
                self._hooks.remove(hook)
                if isinstance(hook[2], Refusal):
                    raise hook[2]
                hook[2]()
            route = f"{request.method} {unquote(request.path).removeprefix('/api/v3')}"
            data = self._answer(route, json.loads(request.body or "{}"), request.headers["Authorization"].split()[-1])
            for lost in [one for one in self._lost if one[0] == request.method and re.search(one[1], request.path)]:
                self._lost.remove(lost)
                raise Refusal(502, "Bad gateway")
        except Refusal as refusal:
            return refusal.answer
        return Answer(json.dumps(data).encode(), 201 if request.method in ("POST", "PUT") else 200)

    def _answer(self, route, body, token):
        if "installation" in route:
            return self._app(route, token)
        if token not in self.tokens or self.clock() > self._expiries.get(token, math.inf):
            raise Refusal(401, "Bad credentials")
        if not route.startswith("GET"):
            self._count_write()
        if route in ("GET /user", "POST /user/repos") and token != TOKEN:
            raise Refusal(403, "Resource not accessible by integration")
        if found := re.fullmatch(r"GET /(user|orgs/([^/]+))", route):
            return {"login": found[2] or USER, "url": f"{self.url}/{found[1]}"}
        if found := re.fullmatch(r"POST /(?:user|orgs/([^/]+))/repos", route):
            name = f"{found[1] or USER}/{body['name']}"
            if name in self.repositories:
                raise Refusal(422, "Repository creation failed.", [{"message": "name already exists on this account"}])
            self.add(name, {"README.md": b"new"} if body.get("auto_init") else None, private=body["private"])
            return self._describe(name)
        found = re.fullmatch(r"(\w+) /repos/([^/]+/[^/]+)(.*)", route)
        if not found or found[2] not in self.repositories:
            raise Refusal(404, "Not Found")
        return self._git(found[2], f"{found[1]} {found[3]}", body) if found[3] else self._describe(found[2])

    def _count_write(self):
        now = self.clock()
        for seconds, limit in self.content_limits.items():
            if len([moment for moment in self._written if moment > now - seconds]) >= limit:
                raise Refusal(403, "You have exceeded a secondary rate limit", **{"x-ratelimit-remaining": 4000})
        self._written.append(now)

    def _app(self, route, token):
        claims = jwt.decode(token, private_key().public_key(), ["RS256"])
        if claims["iss"] != APP_ID or claims["exp"] - claims["iat"] > 660:
            raise Refusal(401, "Bad JSON web token")
        found = re.fullmatch(r"POST /app/installations/(\d+)/access_tokens", route)
        if found and int(found[1]) in self.installations.values():
            self.tokens.append(f"installation-token-{len(self.tokens)}")
            self._expiries[self.tokens[-1]] = self.clock() + self.token_lifetime.total_seconds()
            expiry = dt.datetime.now(dt.UTC) + self.token_lifetime
            return {"token": self.tokens[-1], "expires_at": expiry.strftime("%Y-%m-%dT%H:%M:%SZ")}
        if (account := route.removeprefix("GET /").removesuffix("/installation")) not in self.installations:
            raise Refusal(404, "Not Found")
        return {"id": self.installations[account]}

    def _describe(self, name):
        repository, url = self.repositories[name], f"{self.url}/repos/{name}"
        return {"full_name": name, "private": repository.private, "default_branch": repository.branch, "url": url}

    def _git(self, name, route, body):
        git, (kind, _, last) = self.repositories[name], route.rpartition("/")
        if kind == "PUT /contents":
            if git.head and last in git.files() and "sha" not in body:
                raise Refusal(422, 'Invalid request. "sha" wasn\'t supplied.')
            git.commit({last: base64.b64decode(body["content"])}, body["message"])
            return {
                "content": {"url": f"{self.url}/repos/{name}/contents/{last}"},
                "commit": self._commit(name, git.head),
            }
        if not git.head:
            raise Refusal(409, "Git Repository is empty.")
        if route == f"PATCH /git/refs/heads/{git.branch}":
            if not body.get("force") and git.head not in git("rev-list", body["sha"]):
                raise Refusal(422, "Update is not a fast forward")
            git("update-ref", "HEAD", body["sha"])
        if route in (f"PATCH /git/refs/heads/{git.branch}", f"GET /git/ref/heads/{git.branch}"):
            return {"object": {"sha": git.head}, "url": f"{self.url}/repos/{name}/git/refs/heads/{git.branch}"}
        if kind == "GET /git/commits":
            return self._commit(name, last)
        if kind == "GET /git/trees":
            if last == EMPTY_TREE:
                raise Refusal(404, "Not Found")
            rows = [line.split(maxsplit=3) for line in git("ls-tree", "-z", last).split("\0") if line]
            entries = [dict(zip(("mode", "type", "sha", "path"), row, strict=True)) for row in rows]
            return {"sha": last, "tree": entries, "truncated": False}
        if kind == "GET /git/blobs":
            return {"sha": last, "content": base64.encodebytes(git.bytes("cat-file", "blob", last)).decode()}
        return self._write(name, route, body)

    def _write(self, name, route, body):
        git = self.repositories[name]
        if route == "POST /git/blobs":
            return {"sha": git("hash-object", "-w", "--stdin", stdin=base64.b64decode(body["content"]))}
        if route == "POST /git/trees":
            blobs = {entry["path"]: entry["sha"] for entry in body["tree"]}
            if any(not blob and not git("ls-tree", body["base_tree"], path) for path, blob in blobs.items()):
                raise Refusal(422, "GitRPC::BadObjectState")
            return {"sha": git.tree(body.get("base_tree"), blobs)}
        if route == "POST /git/commits":
            parents = [word for parent in body["parents"] for word in ("-p", parent)]
            return self._commit(name, git("commit-tree", body["tree"], "-m", body["message"], *parents))
        raise Refusal(404, "Not Found")

    def _commit(self, name, sha):
        tree = self.repositories[name]("rev-parse", f"{sha}^{{tree}}")
        url = f"{self.url}/repos/{name}/git/commits/{sha}"
        return {"sha": sha, "tree": {"sha": tree}, "url": url, "html_url": f"https://example.com/{name}/commit/{sha}"}


@contextmanager
def mocked_github(folder):
    """Through `responses`, for this process. Every other address is refused."""
    github = GitHub(folder)
    github.url = "https://127.0.0.1:1/api/v3"

    def reply(sent):
        answer = github(Request(sent.method, sent.url, sent.headers, sent.body))
        return answer.status, answer.headers, answer.body

    with responses.RequestsMock(assert_all_requests_are_fired=False) as mock:
        for method in ("GET", "POST", "PUT", "PATCH"):
            mock.add_callback(method, re.compile(re.escape(github.url)), reply, content_type="application/json")
        yield github


@contextmanager
def served_github(folder, tls=None):
    """On a loopback port, for other processes and for what happens below `requests`."""
    github = GitHub(folder)
    with http_server(github, tls) as github.url:
        yield github
