"""Donkey: slurp, gargle, spit.

Each name is imported when it is first used, so that `donkey --help` need not wait for Polars.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.3.0"
__all__ = [
    "ApiSlurper",
    "AvroSlurper",
    "AvroSpitter",
    "Batch",
    "Cache",
    "CacheGargler",
    "CheckGargler",
    "Cleanup",
    "Clock",
    "Collector",
    "Column",
    "ColumnsGargler",
    "Commit",
    "CommitError",
    "ConfigError",
    "CsvSlurper",
    "CsvSpitter",
    "DataError",
    "Databases",
    "Db",
    "DiffGargler",
    "Differences",
    "Dna",
    "DonkeyError",
    "Fault",
    "FileSpitter",
    "FilesSlurper",
    "FilterGargler",
    "FixedSlurper",
    "FixedSpitter",
    "FlattenGargler",
    "Gargler",
    "HttpClient",
    "Incremental",
    "Jobs",
    "JsonSlurper",
    "JsonSpitter",
    "JsonlSlurper",
    "JsonlSpitter",
    "Keys",
    "Link",
    "Lock",
    "LookupGargler",
    "MapGargler",
    "MaskGargler",
    "ParquetSlurper",
    "ParquetSpitter",
    "PassingError",
    "Poller",
    "PropertiesSlurper",
    "QueryGargler",
    "Rejects",
    "Reply",
    "Report",
    "Retry",
    "RowsSlurper",
    "Schema",
    "SchemaGargler",
    "ScriptSpitter",
    "Service",
    "Slurper",
    "Source",
    "Specification",
    "Spitter",
    "SqlSlurper",
    "StatementSpitter",
    "Step",
    "Stop",
    "TableSpitter",
    "Tables",
    "Transformer",
    "Trebuchet",
    "Watcher",
    "Wirer",
    "Writer",
    "XlsxSlurper",
    "XlsxSpitter",
    "XmlSlurper",
    "compare",
    "copy",
    "injected",
    "read",
    "strand",
    "wire",
]
_MODULES = {
    "ApiSlurper": "donkey.slurpers.api",
    "AvroSlurper": "donkey.slurpers.avro",
    "AvroSpitter": "donkey.spitters.avro",
    "Batch": "donkey.core.batch",
    "Cache": "donkey.cache.service",
    "CacheGargler": "donkey.garglers.cache",
    "Cleanup": "donkey.core.services",
    "Clock": "donkey.core.services",
    "Collector": "donkey.spitters.collector",
    "Column": "donkey.core.schema",
    "CheckGargler": "donkey.garglers.check",
    "ColumnsGargler": "donkey.garglers.columns",
    "Commit": "donkey.core.commit",
    "CommitError": "donkey.core.errors",
    "ConfigError": "donkey.core.errors",
    "CsvSlurper": "donkey.slurpers.csv",
    "CsvSpitter": "donkey.spitters.csv",
    "DataError": "donkey.core.errors",
    "Databases": "donkey.sql.service",
    "DiffGargler": "donkey.garglers.diff",
    "Db": "donkey.sql.address",
    "Differences": "donkey.core.differences",
    "Dna": "donkey.launch.wirer",
    "DonkeyError": "donkey.core.errors",
    "Fault": "donkey.core.batch",
    "FileSpitter": "donkey.spitters.file",
    "FilesSlurper": "donkey.slurpers.files",
    "FilterGargler": "donkey.garglers.filter",
    "FixedSlurper": "donkey.slurpers.fixed",
    "FixedSpitter": "donkey.spitters.fixed",
    "FlattenGargler": "donkey.garglers.flatten",
    "Gargler": "donkey.core.roles",
    "HttpClient": "donkey.files.http",
    "Incremental": "donkey.jobs.incremental",
    "Jobs": "donkey.jobs.link",
    "JsonSlurper": "donkey.slurpers.json",
    "JsonSpitter": "donkey.spitters.json",
    "JsonlSlurper": "donkey.slurpers.jsonl",
    "JsonlSpitter": "donkey.spitters.jsonl",
    "Keys": "donkey.config.keys",
    "Link": "donkey.jobs.link",
    "Lock": "donkey.jobs.lock",
    "LookupGargler": "donkey.garglers.lookup",
    "QueryGargler": "donkey.garglers.query",
    "MapGargler": "donkey.garglers.map",
    "MaskGargler": "donkey.garglers.mask",
    "ParquetSlurper": "donkey.slurpers.parquet",
    "ParquetSpitter": "donkey.spitters.parquet",
    "PassingError": "donkey.core.errors",
    "Poller": "donkey.jobs.poller",
    "PropertiesSlurper": "donkey.slurpers.properties",
    "Rejects": "donkey.rejects",
    "Reply": "donkey.files.http",
    "Report": "donkey.core.report",
    "Retry": "donkey.jobs.retry",
    "RowsSlurper": "donkey.slurpers.rows",
    "Schema": "donkey.core.schema",
    "SchemaGargler": "donkey.garglers.schema",
    "ScriptSpitter": "donkey.spitters.script",
    "Service": "donkey.core.services",
    "Slurper": "donkey.core.roles",
    "Source": "donkey.core.roles",
    "Specification": "donkey.launch.specification",
    "Spitter": "donkey.core.roles",
    "SqlSlurper": "donkey.slurpers.sql",
    "StatementSpitter": "donkey.spitters.statement",
    "Step": "donkey.core.roles",
    "Stop": "donkey.jobs.signals",
    "Tables": "donkey.jobs.tables.link",
    "TableSpitter": "donkey.spitters.table",
    "Transformer": "donkey.core.roles",
    "Trebuchet": "donkey.launch.trebuchet",
    "Watcher": "donkey.jobs.watcher",
    "Wirer": "donkey.launch.wirer",
    "Writer": "donkey.core.roles",
    "XlsxSlurper": "donkey.slurpers.xlsx",
    "XlsxSpitter": "donkey.spitters.xlsx",
    "XmlSlurper": "donkey.slurpers.xml",
    "compare": "donkey.launch.comparing",
    "copy": "donkey.launch.copying",
    "injected": "donkey.core.services",
    "read": "donkey.launch.copying",
    "strand": "donkey.launch.wirer",
    "wire": "donkey.launch.wirer",
}

if TYPE_CHECKING:
    from donkey.cache.service import Cache
    from donkey.config.keys import Keys
    from donkey.core.batch import Batch, Fault
    from donkey.core.commit import Commit
    from donkey.core.differences import Differences
    from donkey.core.errors import CommitError, ConfigError, DataError, DonkeyError, PassingError
    from donkey.core.report import Report
    from donkey.core.roles import Gargler, Slurper, Source, Spitter, Step, Transformer, Writer
    from donkey.core.schema import Column, Schema
    from donkey.core.services import Cleanup, Clock, Service, injected
    from donkey.files.http import HttpClient, Reply
    from donkey.garglers.cache import CacheGargler
    from donkey.garglers.check import CheckGargler
    from donkey.garglers.columns import ColumnsGargler
    from donkey.garglers.diff import DiffGargler
    from donkey.garglers.filter import FilterGargler
    from donkey.garglers.flatten import FlattenGargler
    from donkey.garglers.lookup import LookupGargler
    from donkey.garglers.map import MapGargler
    from donkey.garglers.mask import MaskGargler
    from donkey.garglers.query import QueryGargler
    from donkey.garglers.schema import SchemaGargler
    from donkey.jobs.incremental import Incremental
    from donkey.jobs.link import Jobs, Link
    from donkey.jobs.lock import Lock
    from donkey.jobs.poller import Poller
    from donkey.jobs.retry import Retry
    from donkey.jobs.signals import Stop
    from donkey.jobs.tables.link import Tables
    from donkey.jobs.watcher import Watcher
    from donkey.launch.comparing import compare
    from donkey.launch.copying import copy, read
    from donkey.launch.specification import Specification
    from donkey.launch.trebuchet import Trebuchet
    from donkey.launch.wirer import Dna, Wirer, strand, wire
    from donkey.rejects import Rejects
    from donkey.slurpers.api import ApiSlurper
    from donkey.slurpers.avro import AvroSlurper
    from donkey.slurpers.csv import CsvSlurper
    from donkey.slurpers.files import FilesSlurper
    from donkey.slurpers.fixed import FixedSlurper
    from donkey.slurpers.json import JsonSlurper
    from donkey.slurpers.jsonl import JsonlSlurper
    from donkey.slurpers.parquet import ParquetSlurper
    from donkey.slurpers.properties import PropertiesSlurper
    from donkey.slurpers.rows import RowsSlurper
    from donkey.slurpers.sql import SqlSlurper
    from donkey.slurpers.xlsx import XlsxSlurper
    from donkey.slurpers.xml import XmlSlurper
    from donkey.spitters.avro import AvroSpitter
    from donkey.spitters.collector import Collector
    from donkey.spitters.csv import CsvSpitter
    from donkey.spitters.file import FileSpitter
    from donkey.spitters.fixed import FixedSpitter
    from donkey.spitters.json import JsonSpitter
    from donkey.spitters.jsonl import JsonlSpitter
    from donkey.spitters.parquet import ParquetSpitter
    from donkey.spitters.script import ScriptSpitter
    from donkey.spitters.statement import StatementSpitter
    from donkey.spitters.table import TableSpitter
    from donkey.spitters.xlsx import XlsxSpitter
    from donkey.sql.address import Db
    from donkey.sql.service import Databases
else:

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module 'donkey' has no attribute {name!r}")
        return getattr(import_module(_MODULES[name]), name)

    def __dir__():
        return [*__all__, "__version__"]
