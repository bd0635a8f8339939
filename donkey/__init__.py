"""Donkey: slurp, gargle, spit.

Each name is imported when it is first used, so that `donkey --help` need not wait for Polars.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.4.0"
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
    # isort: off
    from donkey.cache.service import Cache as Cache
    from donkey.config.keys import Keys as Keys
    from donkey.core.batch import Batch as Batch, Fault as Fault
    from donkey.core.commit import Commit as Commit
    from donkey.core.differences import Differences as Differences
    from donkey.core.errors import (
        CommitError as CommitError,
        ConfigError as ConfigError,
        DataError as DataError,
        DonkeyError as DonkeyError,
        PassingError as PassingError,
    )
    from donkey.core.report import Report as Report
    from donkey.core.roles import (
        Gargler as Gargler,
        Slurper as Slurper,
        Source as Source,
        Spitter as Spitter,
        Step as Step,
        Transformer as Transformer,
        Writer as Writer,
    )
    from donkey.core.schema import Column as Column, Schema as Schema
    from donkey.core.services import (
        Cleanup as Cleanup,
        Clock as Clock,
        Service as Service,
        injected as injected,
    )
    from donkey.files.http import HttpClient as HttpClient, Reply as Reply
    from donkey.garglers.cache import CacheGargler as CacheGargler
    from donkey.garglers.check import CheckGargler as CheckGargler
    from donkey.garglers.columns import ColumnsGargler as ColumnsGargler
    from donkey.garglers.diff import DiffGargler as DiffGargler
    from donkey.garglers.filter import FilterGargler as FilterGargler
    from donkey.garglers.flatten import FlattenGargler as FlattenGargler
    from donkey.garglers.lookup import LookupGargler as LookupGargler
    from donkey.garglers.map import MapGargler as MapGargler
    from donkey.garglers.mask import MaskGargler as MaskGargler
    from donkey.garglers.query import QueryGargler as QueryGargler
    from donkey.garglers.schema import SchemaGargler as SchemaGargler
    from donkey.jobs.incremental import Incremental as Incremental
    from donkey.jobs.link import Jobs as Jobs, Link as Link
    from donkey.jobs.lock import Lock as Lock
    from donkey.jobs.poller import Poller as Poller
    from donkey.jobs.retry import Retry as Retry
    from donkey.jobs.signals import Stop as Stop
    from donkey.jobs.tables.link import Tables as Tables
    from donkey.jobs.watcher import Watcher as Watcher
    from donkey.launch.comparing import compare as compare
    from donkey.launch.copying import copy as copy, read as read
    from donkey.launch.specification import Specification as Specification
    from donkey.launch.trebuchet import Trebuchet as Trebuchet
    from donkey.launch.wirer import Dna as Dna, Wirer as Wirer, strand as strand, wire as wire
    from donkey.rejects import Rejects as Rejects
    from donkey.slurpers.api import ApiSlurper as ApiSlurper
    from donkey.slurpers.avro import AvroSlurper as AvroSlurper
    from donkey.slurpers.csv import CsvSlurper as CsvSlurper
    from donkey.slurpers.files import FilesSlurper as FilesSlurper
    from donkey.slurpers.fixed import FixedSlurper as FixedSlurper
    from donkey.slurpers.json import JsonSlurper as JsonSlurper
    from donkey.slurpers.jsonl import JsonlSlurper as JsonlSlurper
    from donkey.slurpers.parquet import ParquetSlurper as ParquetSlurper
    from donkey.slurpers.properties import PropertiesSlurper as PropertiesSlurper
    from donkey.slurpers.rows import RowsSlurper as RowsSlurper
    from donkey.slurpers.sql import SqlSlurper as SqlSlurper
    from donkey.slurpers.xlsx import XlsxSlurper as XlsxSlurper
    from donkey.slurpers.xml import XmlSlurper as XmlSlurper
    from donkey.spitters.avro import AvroSpitter as AvroSpitter
    from donkey.spitters.collector import Collector as Collector
    from donkey.spitters.csv import CsvSpitter as CsvSpitter
    from donkey.spitters.file import FileSpitter as FileSpitter
    from donkey.spitters.fixed import FixedSpitter as FixedSpitter
    from donkey.spitters.json import JsonSpitter as JsonSpitter
    from donkey.spitters.jsonl import JsonlSpitter as JsonlSpitter
    from donkey.spitters.parquet import ParquetSpitter as ParquetSpitter
    from donkey.spitters.script import ScriptSpitter as ScriptSpitter
    from donkey.spitters.statement import StatementSpitter as StatementSpitter
    from donkey.spitters.table import TableSpitter as TableSpitter
    from donkey.spitters.xlsx import XlsxSpitter as XlsxSpitter
    from donkey.sql.address import Db as Db
    from donkey.sql.service import Databases as Databases
else:
    __all__ = sorted(_MODULES)

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module 'donkey' has no attribute {name!r}")
        return getattr(import_module(_MODULES[name]), name)

    def __dir__():
        return [*__all__, "__version__"]
