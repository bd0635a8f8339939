"""A CSV file in a bucket on loopback, against downloading it and against the job on a local file.

The server is SeaweedFS (`weed`, from conda-forge), since moto holds a whole object in memory
before it sends any of it. 12M rows are about 1 GB.
"""

import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tenacity import Retrying, stop_after_delay, wait_fixed

from benchmarks.data import employees_csv
from benchmarks.race import DONKEY, Peer, Race, Track, case, same_bytes
from tests.support.remote import KEY, SECRET, free_port, wait_for_port, without_cloud
from tests.support.servers import PATIENCE, program

BUCKET, NAME = "exports", "employees.csv"
TEMPLATE = (
    "insert into T values"
    " (@ID@, '@NAME@', '@EMAIL@', '@CITY@', '@HIRED@', @SALARY@, @DEPARTMENT@, '@NOTE@');"
)


@case("remote/s3-csv")
def s3_csv(track: Track) -> Race:
    source, port = employees_csv(track.rows), free_port()
    endpoint = f"http://127.0.0.1:{port}"
    track.cleanup.enter_context(without_cloud())
    track.cleanup.enter_context(_seaweedfs(track.folder / "server", port))
    _upload(endpoint, source)

    job = {"input.filename": source, "output.filename": "local.sql", "output.template": TEMPLATE}
    local = Peer(
        "the local file",
        same_bytes(track.folder / "out.sql", track.folder / "local.sql"),
        [*DONKEY, "run", "-q", *(f"--set={key}={value}" for key, value in job.items())],
    )
    download = Peer(
        "the download alone",
        same_bytes(source, track.folder / NAME),
        call=["benchmarks.peers.s3:download", endpoint, KEY, SECRET, BUCKET, NAME, NAME],
    )
    keys = {
        **job,
        "input.filename": f"s3://{BUCKET}/{NAME}",
        "input.storage.endpoint_url": endpoint,
        "input.storage.key": KEY,
        "input.storage.secret": SECRET,
        "output.filename": "out.sql",
    }
    return Race([local, download], keys)


@contextmanager
def _seaweedfs(folder: Path, port: int) -> Iterator[None]:
    folder.mkdir()
    login = {"accessKey": KEY, "secretKey": SECRET}
    user = {"name": "donkey", "credentials": [login], "actions": ["Admin", "Read", "Write"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [user]}))
    ports = ["s3.port.grpc"]
    ports += [
        f"{part}.port{end}" for part in ("master", "volume", "filer") for end in ("", ".grpc")
    ]
    command = [
        *(program("weed", "seaweedfs, or take it from conda-forge"), "server", "-dir=."),
        *("-ip=127.0.0.1", "-master.telemetry=false", "-master.volumeSizeLimitMB=2048"),
        *("-volume.max=32", "-s3", "-s3.config=s3.json", f"-s3.port={port}", "-s3.port.iceberg=0"),
        *("-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock"),
        *(f"-{name}={free_port()}" for name in ports),
    ]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as process:
        try:
            wait_for_port(port, process)
            yield
        finally:
            process.kill()


def _upload(endpoint: str, source: Path) -> None:
    import boto3

    client = boto3.Session(KEY, SECRET).client("s3", endpoint_url=endpoint)
    client.create_bucket(Bucket=BUCKET)
    # The port opens before there is a volume to write to.
    for attempt in Retrying(stop=stop_after_delay(PATIENCE), wait=wait_fixed(1), reraise=True):
        with attempt:
            client.upload_file(str(source), BUCKET, NAME)
