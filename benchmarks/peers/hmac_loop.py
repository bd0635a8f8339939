"""What a skilled user would write in Python to mask two columns."""

import csv
import hmac


def run(source: str, secret: str, filename: str) -> None:
    key = secret.encode()
    with open(source, newline="") as rows, open(filename, "w", newline="") as file:
        reader, writer = csv.reader(rows), csv.writer(file, lineterminator="\n")
        writer.writerow(header := next(reader))
        name, email = header.index("NAME"), header.index("EMAIL")
        for row in reader:
            row[name] = hmac.digest(key, row[name].encode(), "sha256").hex()[:16]
            row[email] = hmac.digest(key, row[email].encode(), "sha256").hex()[:8] + "@example.com"
            writer.writerow(row)
