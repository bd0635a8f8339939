"""Downloading an object with boto3, in one request."""

import shutil

import boto3


def download(endpoint: str, key: str, secret: str, bucket: str, name: str, target: str) -> None:
    client = boto3.Session(key, secret).client("s3", endpoint_url=endpoint)
    with open(target, "wb") as file:
        shutil.copyfileobj(client.get_object(Bucket=bucket, Key=name)["Body"], file, 1 << 20)
