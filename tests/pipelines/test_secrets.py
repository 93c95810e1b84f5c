"""References resolve, and what they resolve to is never shown."""

import pytest

from cartage_core.config.project.project import load_project
from cartage_core.config.secrets.references import References
from cartage_core.errors import CartageError, FatalRunError
from cartage_core.pipelines.run.options import RunOptions
from cartage_core.pipelines.run.runner import run_route
from tests.support.sap import MATERIALS

SECRET = 'tr0ub4"dör'


def resolved(workspace, text, **environ):
    return References(workspace.root, environ=environ).resolve(text)


def test_references(workspace):
    workspace.write(".cartage/secrets.yaml", "sap:\n  pin: 007123\n  flag: True\n  user: from-file\na.b: flat\nnone:\n")
    assert resolved(workspace, "${secret:sap.pin}/${secret:sap.flag}") == "007123/True"
    assert resolved(workspace, "${secret:sap.user}", CARTAGE_SECRET__SAP__USER="from-env") == "from-env"
    assert resolved(workspace, ["${env:A:-x y}", "${env:B:-x}", "${env:C:-}"], B="set", C="") == ["x y", "set", ""]
    assert resolved(workspace, "${env:A} ${other:A} $A", A="${env:A}") == "${env:A} ${other:A} $A"
    assert resolved(workspace, "${airflow:my-db.extra.a.b}", CARTAGE_AIRFLOW__MY_DB__EXTRA__A__B="") == ""
    for text, hint in {
        "${secret:a.b}": "CARTAGE_SECRET__A__B",
        "${secret:none}": "CARTAGE_SECRET__NONE",
        "${secret:sap}": "CARTAGE_SECRET__SAP",
        "${airflow:db.login}": "CARTAGE_AIRFLOW__DB__LOGIN",
        "${airflow:db.user}": r"\.login",
    }.items():
        with pytest.raises(CartageError, match=hint):
            resolved(workspace, text)


@pytest.fixture
def leaky(workspace, monkeypatch):
    monkeypatch.setenv("CARTAGE_SECRET__TOKEN", SECRET)
    workspace.write(
        "steps.py",
        """
        from urllib.parse import quote

        def use(record, token):
            record["token"] = token
            if record["material"] == "B":
                raise ValueError(f"{token} {token!r} {quote(token)}")
            return record

        def rows(token):
            raise ConnectionError(f"cannot log on with {token}")
        """,
    )
    workspace.write("data/m.csv", "material,type\nA,FERT\nB,FERT\n")
    return workspace


USE = {"map": "steps:use", "with": {"token": "${secret:token}"}}
AS_CONSTANT = {"connection": "sap", **MATERIALS, "constants": {"CLIENTDATA.BASE_UOM": "${secret:token}"}}


@pytest.mark.parametrize(
    "keys",
    [
        {"transforms": [USE]},
        {"transforms": [USE | {"on_error": "fail"}]},
        {"destination": AS_CONSTANT},
        {"destination": {"connection": "sap", **MATERIALS, "constants": {"CLIENTDATA.OLD_MAT_NO": "${secret:token}"}}},
        {"destination": {"connection": "exports", "format": "${secret:token}"}},
        {"source": {"type": "dlt", "ref": "steps:rows", "with": {"token": "${secret:token}"}}},
    ],
)
def test_no_output_holds_a_secret(leaky, keys):
    leaky.pipeline(**keys)
    commands = [
        ["run", "p"],
        ["run", "p", "--json"],
        ["plan", "p"],
        ["plan", "p", "--json"],
        ["validate"],
        ["report", "p", "--json"],
    ]
    shown = "".join(leaky.cartage("--debug", "-v", *command).text for command in commands)
    stored = "".join(path.read_text() for path in leaky.root.glob(".cartage/**/*.json*"))
    assert "****" in shown and "tr0ub4" not in (shown + stored).lower()


def test_a_steps_with_gets_the_secret_itself(leaky):
    leaky.pipeline(transforms=[USE])
    leaky.run()
    assert leaky.jsonl("output/p.jsonl")[0]["token"] == SECRET


def test_no_chained_exception_holds_a_secret(leaky):
    leaky.pipeline(source={"type": "dlt", "ref": "steps:rows", "with": {"token": "${secret:token}"}})
    project = load_project(leaky.root)
    with pytest.raises(FatalRunError) as raised:
        run_route(project, pipeline := project.pipeline("p"), pipeline.routes[0], RunOptions())
    assert (raised.value.__cause__, raised.value.__context__) == (None, None)
    assert "****" in repr(raised.value) and "tr0ub4" not in raised.value.trace


@pytest.mark.parametrize(
    "text",
    [
        'token: "hunter22\n',
        "token: hunter22\ntoken: hunter22\n",
        "token: *hunter22\n",
        "token: !hunter22 x\n",
        "token: hunter22: x\n",
    ],
)
def test_a_broken_secrets_file_is_not_quoted(workspace, text):
    workspace.write(".cartage/secrets.yaml", text)
    workspace.pipeline(destination={"connection": "exports", "file": "${secret:token}"})
    ran = workspace.cartage("--debug", "run", "p")
    assert ran.code == 2 and ".cartage/secrets.yaml:" in ran.err and "hunter22" not in ran.text


def test_a_key_that_holds_the_text_of_a_secret_is_stored_whole(orders, workspace, monkeypatch):
    monkeypatch.setenv("CARTAGE_SECRET__USER", "DATA")
    workspace.connection("sap", "sap", transport="mock", url=orders.mock.url, user="${secret:user}")
    orders.pipeline(key="order")
    orders.file("DATA-1")
    assert orders.run().code == 0
    assert "DATA-1,0000010001," in orders.cartage("ledger", "export", "p").out
    workspace.pipeline("later", transforms=[{"lookup": {"field": "order", "pipeline": "p"}}])
    assert workspace.run(pipeline="later").code == 0
    assert workspace.jsonl("output/later.jsonl")[0]["order"] == "0000010001"
