"""A paged API into SQLite with dlt's REST source."""

import os

os.environ["RUNTIME__DLTHUB_TELEMETRY"] = "false"

import dlt
from dlt.sources.rest_api import rest_api_source


def run(api: str, database: str) -> None:
    paginator = {"type": "json_link", "next_url_path": "next"}
    source = rest_api_source(
        {
            "client": {"base_url": api, "paginator": paginator},
            "resources": [{"name": "staff", "endpoint": {"data_selector": "data"}}],
        }
    )
    target = dlt.destinations.sqlalchemy(database)
    # Under any other name, dlt would put the table into a second file.
    dlt.pipeline("race", "dlt", destination=target, dataset_name="main").run(source)
