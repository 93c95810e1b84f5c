"""A file with the same bytes, read in another way."""

import datetime as dt

from cartage_core.sources.s3 import S3Source
from tests.support.posting import BAD, committed, once
from tests.support.sap import ORDERS


def test_it_posts_nothing_again(orders):
    orders.workspace.write("data/a.csv", f"order,customer,material,note\n1,7,PUMP,groß\n2,7,{BAD},\n")
    for encoding, sent in [("cp1252", 1), ("utf-8", 0)]:
        source = {"connection": "files", "path": "a.csv", "encoding": encoding}
        orders.workspace.pipeline(source=source, destination={"connection": "sap", **ORDERS})
        assert orders.run().counts("ok", "skipped") == (sent, 1 - sent)
    assert committed(orders.mock) == once(1)


def test_s3_tells_from_when_on_an_object_has_had_its_bytes(bucket, tmp_path):
    before = dt.datetime.now(dt.UTC)
    bucket.put("whole.csv", "n\n1\n")
    place = {"Bucket": bucket.name, "Key": "parts.csv"}
    place["UploadId"] = bucket.client.create_multipart_upload(**place)["UploadId"]
    etag = bucket.client.upload_part(**place, PartNumber=1, Body=b"n\n1\n")["ETag"]
    bucket.client.complete_multipart_upload(**place, MultipartUpload={"Parts": [{"ETag": etag, "PartNumber": 1}]})
    source = S3Source(bucket.settings, {"path": "*.csv"}, tmp_path)
    assert before <= source.changed_at("whole.csv") <= dt.datetime.now(dt.UTC) + dt.timedelta(seconds=2)
    assert source.changed_at("parts.csv") is None
