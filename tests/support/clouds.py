"""Stand-ins for Google Cloud Storage and Azure on loopback, with no real credentials."""

import logging
import threading
import zlib
from base64 import b64encode
from html import escape
from urllib.parse import quote, unquote

import pytest

from tests.support.remote import NUMBERS, Remote, free_port, without_cloud

TIME = "Mon, 01 Jan 2024 00:00:00 GMT"


class GoogleBucket(Remote):
    def __init__(self, endpoint):
        import urllib3

        self._ask, self._endpoint = urllib3.PoolManager().request, endpoint
        self._name = f"bucket-{next(NUMBERS)}"
        self.url = f"gs://{self._name}/"
        self.storage = {"endpoint_url": endpoint, "token": "anon", "project": "made-up"}
        self._ask("POST", f"{endpoint}/storage/v1/b?project=made-up", json={"name": self._name})

    def put(self, name, data):
        url = f"{self._endpoint}/upload/storage/v1/b/{self._name}/o?uploadType=media"
        self._ask("POST", f"{url}&name={quote(name)}", data, headers={"Content-Type": "text/csv"})

    def contents(self):
        objects = f"{self._endpoint}/storage/v1/b/{self._name}/o"
        names = (each["name"] for each in self._ask("GET", objects).json().get("items", []))
        return {n: self._ask("GET", f"{objects}/{quote(n, '')}?alt=media").data for n in names}


@pytest.fixture(scope="session")
def google_endpoint():
    with without_cloud() as patch:
        # gcsfs would first ask for the bucket's layout by gRPC, which the emulator lacks.
        patch.setenv("GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT", "false")
        assert pytest.importorskip("gcsfs").GCSFileSystem.__module__ == "gcsfs.core"
    emulator = pytest.importorskip("gcp_storage_emulator.server")
    with emulator.create_server("127.0.0.1", port := free_port(), in_memory=True):
        yield f"http://127.0.0.1:{port}"


@pytest.fixture
def gs(google_endpoint):
    with without_cloud() as patch:
        patch.setenv("STORAGE_EMULATOR_HOST", google_endpoint)
        yield GoogleBucket(google_endpoint)


class AzureContainer(Remote):
    """It is its own server, which knows the few requests that adlfs makes for Donkey."""

    url = "az://shop/"

    def __init__(self):
        from werkzeug import Request
        from werkzeug.serving import make_server

        self._blobs = {}
        self.put, self.contents = self._blobs.__setitem__, self._blobs.copy
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self.http = make_server("127.0.0.1", 0, Request.application(self._answer), threaded=True)
        self.storage = {
            "connection_string": f"AccountName=ann;AccountKey={b64encode(b'made-up').decode()};"
            f"BlobEndpoint=http://127.0.0.1:{self.http.server_port}/ann"
        }

    def _answer(self, request):
        from werkzeug import Response

        name = unquote(request.environ["RAW_URI"].partition("?")[0]).removeprefix("/ann/shop")[1:]
        if request.args.get("comp") == "list":
            listing = self._list(request.args.get("prefix", ""), request.args.get("delimiter"))
            return Response(listing, content_type="application/xml")
        if request.method == "PUT":
            self.put(name, request.get_data())
            return Response(status=201)
        if not name:
            return Response()
        if (data := self._blobs.get(name)) is None:
            return Response(status=404, headers={"x-ms-error-code": "BlobNotFound"})
        headers = {"ETag": f'"{zlib.crc32(data)}"', "Last-Modified": TIME}
        headers["x-ms-blob-type"] = "BlockBlob"
        if not (span := request.headers.get("x-ms-range")):
            return Response(data, headers=headers)
        first, last = map(int, span.removeprefix("bytes=").split("-"))
        part = data[first : last + 1]
        headers["Content-Range"] = f"bytes {first}-{first + len(part) - 1}/{len(data)}"
        return Response(part, 206, headers)

    def _list(self, prefix, delimiter):
        entries = {}
        for name, data in sorted(self._blobs.items()):
            if not name.startswith(prefix):
                continue
            if delimiter and (end := name.find(delimiter, len(prefix)) + 1):
                entries[name[:end]] = f"<BlobPrefix><Name>{escape(name[:end])}</Name></BlobPrefix>"
            else:
                entries[name] = (
                    f"<Blob><Name>{escape(name)}</Name><Properties><Etag>{zlib.crc32(data)}</Etag>"
                    f"<Last-Modified>{TIME}</Last-Modified><BlobType>BlockBlob</BlobType>"
                    f"<Content-Length>{len(data)}</Content-Length></Properties></Blob>"
                )
        return (
            f'<EnumerationResults ContainerName="shop"><Prefix>{escape(prefix)}</Prefix>'
            f"<Blobs>{''.join(entries.values())}</Blobs><NextMarker/></EnumerationResults>"
        )


@pytest.fixture
def az():
    pytest.importorskip("adlfs")
    with without_cloud():
        container = AzureContainer()
        threading.Thread(target=container.http.serve_forever, args=(0.01,), daemon=True).start()
        yield container
    container.http.shutdown()
    container.http.server_close()
