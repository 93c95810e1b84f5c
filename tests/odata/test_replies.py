import json

import pytest

from cartage_core.odata.batch import read_batch
from cartage_core.odata.replies import Reply

XML_ERROR = b"""<?xml version="1.0"?><error xmlns="http://schemas.microsoft.com/ado/2007/08/dataservices/metadata">
<code>SY/530</code><message xml:lang="en">An exception was raised</message><innererror><errordetails>
<errordetail><code>V1/1</code><message>Late</message><severity>warning</severity></errordetail>
<errordetail><code>V1/2</code><message>No plant</message><severity>error</severity><target>Plant</target></errordetail>
</errordetails></innererror></error>"""
V4_DETAILS = [
    {"code": "V1/1", "message": "Late", "@SAP__common.numericSeverity": 3},
    {"code": "V1/2", "message": "No plant", "target": "Plant", "@SAP__common.numericSeverity": 4},
]
V4_ERROR = json.dumps({"error": {"code": "SY/530", "message": "An exception was raised", "details": V4_DETAILS}})


@pytest.mark.parametrize("body", [XML_ERROR, V4_ERROR.encode()])
def test_the_cause_comes_before_the_summary_and_the_warnings(body):
    errors = Reply(400, {}, body).errors
    assert [(one["message"], one["target"]) for one in errors] == [
        ("No plant", "Plant"),
        ("An exception was raised", ""),
        ("Late", ""),
    ]


@pytest.mark.parametrize(
    "body", [b"", b"[]", b"\xff", b"<html>Sorry</html>", b'{"error": "x"}', b'{"error": {"details": 1}}']
)
def test_an_error_in_no_known_form_has_its_status(body):
    assert Reply(404, {}, body).summary == "404 Not Found"


@pytest.mark.parametrize(
    "headers",
    [
        {"sap-message": '{"severity": "success", "details": [{"message": "Late", "severity": "warning"}]}'},
        {"sap-message": "<notification><message>Late</message><severity>warning</severity><details/></notification>"},
        {"sap-messages": '[{"message": "Saved", "numericSeverity": 1}, {"message": "Late", "numericSeverity": 3}]'},
    ],
)
def test_only_warnings_are_warnings(headers):
    assert [one["message"] for one in Reply(201, headers, b"{}").warnings] == ["Late"]


def test_boundaries_may_be_quoted_or_begin_alike_and_lines_may_end_either_way():
    inner = "--b1\nContent-Type: application/http\n\nHTTP/1.1 204 No Content\nETag: 1\n\n\n--b1--"
    body = f"preamble\n--b\nContent-Type: multipart/mixed; boundary=b1\n\n{inner}\n--b--\n"
    for text in (body, body.replace("\n", "\r\n")):
        [[reply]] = read_batch(Reply(202, {"content-type": 'multipart/mixed; boundary="b"'}, text.encode()))
        assert (reply.status, reply.headers) == (204, {"etag": "1"})
