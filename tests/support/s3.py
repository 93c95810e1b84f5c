"""An S3 server (moto) on the loopback address."""

import subprocess
import uuid
from contextlib import contextmanager

from tests.support.needs import BIN, free_port, wait_for_port


@contextmanager
def moto_server():
    port = free_port()
    command = [BIN / "moto_server", "-H", "127.0.0.1", "-p", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            wait_for_port(port, server)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


class Bucket:
    """A new, empty bucket. `settings` are those of an s3 connection to it."""

    def __init__(self, endpoint):
        import boto3

        self.name = f"test-{uuid.uuid4().hex}"
        keys = {"access_key_id": "moto-key-id", "secret_access_key": "moto-secret-key"}
        self.settings = {"bucket": self.name, "region": "us-east-1", "endpoint_url": endpoint, **keys}
        credentials = {f"aws_{name}": value for name, value in keys.items()}
        self.client = boto3.client("s3", region_name="us-east-1", endpoint_url=endpoint, **credentials)
        self.client.create_bucket(Bucket=self.name)

    def put(self, key, text):
        self.client.put_object(Bucket=self.name, Key=key, Body=text.encode() if isinstance(text, str) else text)

    def get(self, key):
        return self.client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def keys(self):
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=self.name)
        return [item["Key"] for page in pages for item in page.get("Contents", [])]
