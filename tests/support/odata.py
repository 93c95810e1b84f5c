"""mock-sap, an SAP stand-in by another author, behind a relay that can change or lose what passes."""

import base64
import http.client
import json
import re
import threading
from contextlib import closing, contextmanager
from urllib.parse import parse_qs, quote, urlencode, urlsplit

from tests.support.web import Answer, Request, http_server, serving

USER, PASSWORD, CLIENT_ID, CLIENT_SECRET = "MIGRATE", "pass-w0rd", "cutover", "client-s3cret"
V2, V4 = "/sap/opu/odata/sap", "/sap/opu/odata4/sap"
ORDERS_V2 = {"service": "API_SALES_ORDER_SRV", "entity": "A_SalesOrder"}
ORDERS_V4 = {"service": "api_salesorder/srvd_a2x/sap/api_salesorder/0001", "entity": "SalesOrder"}
ORDER = {
    "group_by": "order",
    "mapping": {
        "order": "PurchaseOrderByCustomer",
        "customer": "SoldToParty",
        "material": "to_Item[].Material",
        "quantity": "to_Item[].RequestedQuantity",
    },
    "constants": {"SalesOrderType": "OR"},
    "lock_wait": 0,
}
LOST = Answer(headers={"Content-Length": 1})
LOGON_PAGE = Answer(b'<html><input type="password"></html>', headers={"Content-Type": "text/html"})
_FIRST_NEW = "0000004737"  # the orders before it are the mock's demo data


@contextmanager
def mock_sap(**config):
    from mocksap import Config, make_server

    logons = {"basic_auth": f"{USER}:{PASSWORD}", "oauth": f"{CLIENT_ID}:{CLIENT_SECRET}"}
    config = Config(port=0, quiet=True, log_requests=False, require_if_match=True, **logons | config)
    with serving(make_server(config)) as port:
        yield port


def as_json(content, status=200, **headers):
    return Answer(json.dumps(content).encode(), status, {"Content-Type": "application/json", **headers})


def error(status, text="No", details=(), **headers):
    top = {"code": "/IWBEP/CX_MGW_BUSI_EXCEPTION", "message": {"lang": "en", "value": text}}
    return as_json({"error": top | {"innererror": {"errordetails": list(details)}}}, status, **headers)


def is_write(request):
    return request.method != "GET" and not request.path.endswith("/token")


def is_search(request):
    return "$filter" in request.url


def options_of(request):
    return {name: value for name, [value] in parse_qs(urlsplit(request.url).query).items()}


class Gateway:
    """The relay. `rules` are asked in turn for an answer, and what none answers goes on to the mock."""

    def __init__(self, port):
        self.port, self.url, self.requests, self.rules = port, None, [], []
        self._mutex, self._revoked = threading.Lock(), set()

    @contextmanager
    def serving(self, tls=None):
        with http_server(self, tls) as self.url:
            yield self
        self.clear()

    def __call__(self, request):
        self.requests.append(request)
        return next(filter(None, (rule(request) for rule in list(self.rules))), None) or self.forward(request)

    def forward(self, request):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request(request.method, request.url, request.body, request.headers | {"Connection": "close"})
            response = connection.getresponse()
            return Answer(response.read(), response.status, dict(response.getheaders()))

    @property
    def settings(self):
        return {"url": self.url + V2, "client": "100", "user": USER, "passwd": PASSWORD}

    @property
    def oauth_settings(self):
        token_url = f"{self.url}/sap/bc/sec/oauth2/token"
        return {
            "url": self.url + V2,
            "oauth": {"token_url": token_url, "client_id": CLIENT_ID, "client_secret": CLIENT_SECRET},
        }

    @property
    def writes(self):
        return list(filter(is_write, self.requests))

    def answer(self, *answers, when=is_write):
        """To the next such requests. None lets one pass, and a function is given the request."""
        waiting = list(answers)

        def rule(request):
            with self._mutex:
                answer = waiting.pop(0) if waiting and when(request) else None
            return answer(request) if callable(answer) else answer

        self.rules.append(rule)

    def lose_reply(self, request):
        self.forward(request)
        return LOST

    def revoke_tokens(self):
        """Those that requests have carried since the last time, as if they had expired."""
        carried = {request.headers.get("Authorization", "") for request in list(self.requests)} - self._revoked
        self._revoked |= carried
        for token in (one.removeprefix("Bearer ") for one in carried if one.startswith("Bearer ")):
            form = urlencode({"token": token, "client_id": CLIENT_ID, "client_secret": CLIENT_SECRET}).encode()
            headers = {"Content-Type": "application/x-www-form-urlencoded"}
            assert self.forward(Request("POST", "/sap/bc/sec/oauth2/revoke", headers, form)).status < 300

    def serve_metadata(self, service, content):
        self.rules.append(lambda request: request.path.endswith(f"/{service}/$metadata") and Answer(content))

    def offer(self, service, sets, entities, most=1000):
        """A V4 service of the test's own, whose first property is its key. It gives `most` entities at a time."""
        [(name, properties)] = sets.items()
        members = "".join(f'<Property Name="{one}" Type="Edm.{kind}"/>' for one, kind in properties.items())
        kind = f'<EntityType Name="T"><Key><PropertyRef Name="{next(iter(properties))}"/></Key>{members}</EntityType>'
        container = f'<EntityContainer Name="C"><EntitySet Name="{name}" EntityType="S.T"/></EntityContainer>'
        self.serve_metadata(service, edmx(kind + container))

        def page(request):
            options = options_of(request)
            return as_json({"value": entities[int(options.get("$skip", 0)) :][: min(int(options["$top"]), most)]})

        self.rules.append(lambda request: request.path.endswith(f"/{service}/{name}") and page(request))

    def call(self, method, path, body=None, **headers):
        """As somebody else who works in the system."""
        headers |= {"Authorization": "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()}
        headers |= {"Accept": "application/json", "Content-Type": "application/json", "Connection": "close"}
        path = path if path.startswith("/") else f"{V2}/API_SALES_ORDER_SRV/{path}"
        with closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            if method != "GET":
                connection.request("GET", f"{V2}/API_SALES_ORDER_SRV/", None, headers | {"X-CSRF-Token": "Fetch"})
                headers |= {"X-CSRF-Token": connection.getresponse().headers["X-CSRF-Token"], "If-Match": "*"}
                connection.close()
            connection.request(method, quote(path, "/?$=&(),'"), body and json.dumps(body), headers)
            response = connection.getresponse()
            content = response.read()
        assert response.status < 300, content
        return json.loads(content) if content else None

    def entities(self, path):
        return self.call("GET", path)["d"]["results"]

    def orders(self):
        """Those that the test has made, oldest first."""
        return self.entities(f"A_SalesOrder?$filter=SalesOrder ge '{_FIRST_NEW}'&$expand=to_Item&$orderby=SalesOrder")

    def references(self):
        return [order["PurchaseOrderByCustomer"] for order in self.orders()]

    def order(self, reference):
        [order] = [order for order in self.orders() if order["PurchaseOrderByCustomer"] == reference]
        return order

    def items(self, reference):
        return [
            (one["Material"], float(one["RequestedQuantity"])) for one in self.order(reference)["to_Item"]["results"]
        ]

    def create(self, reference, customer="17", items=(("PUMP", 1),)):
        rows = [{"Material": material, "RequestedQuantity": str(quantity)} for material, quantity in items]
        order = {"SalesOrderType": "OR", "PurchaseOrderByCustomer": reference, "SoldToParty": customer, "to_Item": rows}
        return self.call("POST", "A_SalesOrder", order)["d"]["SalesOrder"]

    def change(self, entity, **values):
        self.call(
            "PATCH" if values else "DELETE", re.sub(r"^http://[^/]+", "", entity["__metadata"]["uri"]), values or None
        )

    def clear(self):
        """Deleting a few orders is quicker than a reset, which makes the demo data again."""
        orders = self.orders()
        if len(orders) > 20 or any("ORDER" not in request.path.upper() for request in self.writes):
            self.call("POST", "/_mock/reset")
        else:
            for order in orders:
                self.change(order)


def edmx(schema):
    namespaces = 'xmlns:edmx="http://docs.oasis-open.org/odata/ns/edmx" xmlns="http://docs.oasis-open.org/odata/ns/edm"'
    inner = f'<edmx:DataServices><Schema Namespace="com.example" Alias="S">{schema}</Schema></edmx:DataServices>'
    return f'<edmx:Edmx Version="4.0" {namespaces}>{inner}</edmx:Edmx>'.encode()


class OrderProject:
    """A workspace whose pipeline `p` posts data/orders.csv to the gateway."""

    def __init__(self, workspace, gateway, version=2):
        self.workspace, self.gateway, self.version = workspace, gateway, version
        self.run, self.cartage = workspace.run, workspace.cartage
        self.connect()
        self.pipeline()

    def connect(self, **settings):
        url = self.gateway.url + (V2 if self.version == 2 else V4)
        self.workspace.connection("s4", "odata", **(settings or self.gateway.settings | {"url": url}))

    def pipeline(self, source=(), **options):
        service = ORDERS_V2 if self.version == 2 else ORDERS_V4
        destination = {"connection": "s4", **service, **ORDER, **options}
        self.workspace.pipeline(
            source={"connection": "files", "path": "*.csv", **dict(source)}, destination=destination
        )

    def rows(self, *rows, file="orders.csv"):
        """A row is its line, or just an order's reference."""
        lines = [row if "," in row else f"{row},17,PUMP,1" for row in rows]
        self.workspace.write(f"data/{file}", "\n".join(["order,customer,material,quantity", *lines, ""]))

    def codes(self, ran):
        return [reject["code"] for reject in ran.json["errors"]]
