"""A CSV file into PostgreSQL with dlt, by its quickest road: Arrow batches and COPY."""

import os
from urllib.parse import urlsplit

os.environ["RUNTIME__DLTHUB_TELEMETRY"] = "false"

import dlt
import pyarrow as pa
from pyarrow import csv

TYPES = {"HIRED": pa.date32(), "SALARY": pa.decimal128(10, 2), "DEPARTMENT": pa.int32()}


def run(path: str, url: str) -> None:
    options = csv.ConvertOptions(column_types=TYPES, strings_can_be_null=True)
    batches = csv.open_csv(path, csv.ReadOptions(block_size=16 << 20), convert_options=options)
    parts = urlsplit(url)
    # dlt insists on a host and a password, though the socket in the query serves instead.
    target = dlt.destinations.postgres(
        parts._replace(netloc=f"{parts.username}:unused@localhost").geturl()
    )
    pipeline = dlt.pipeline("race", "dlt", destination=target, dataset_name="dlt")
    pipeline.run((batch for batch in batches), table_name="theirs", loader_file_format="csv")
