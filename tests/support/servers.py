"""Throwaway databases for tests and benchmarks. Servers listen on a private socket only."""

import itertools
import os
import pwd
import shutil
import signal
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

PATIENCE = 60  # Seconds that a server gets to start.


class NotInstalled(Exception):
    """A database's programs are missing. The message says how to install them."""


def program(name, package):
    """Where a program is. Debian keeps the servers' programs off an ordinary user's PATH."""
    versions = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    path = os.pathsep.join([*map(str, versions), os.environ.get("PATH", ""), "/usr/sbin"])
    found = shutil.which(name, path=path)
    if found is None:
        raise NotInstalled(f"{name} is not installed: apt-get install {package}")
    return found


def mysql_program(name):
    """MySQL's programs have the names of MariaDB's, so they are kept in a folder of their own."""
    home = os.environ.get("DONKEY_MYSQL_HOME", "/opt/mysql")
    found = shutil.which(name, path=Path(home, "bin"))
    if found is None:
        raise NotInstalled(f"MySQL is not installed in {home}: set DONKEY_MYSQL_HOME")
    return found


class Database:
    """One database. `kind` is its dialect's name, and `url` its value for `db.url`."""

    kind: str
    url: str

    def connect(self):
        """A connection of the database's own driver, which commits each statement."""
        raise NotImplementedError

    def command(self):
        """The command of the database's own client, which stops at the first error."""
        raise NotImplementedError

    def query(self, sql, parameters=None):
        """Run one statement, and give its rows as a list of tuples."""
        with closing(self.connect()) as connection, closing(connection.cursor()) as cursor:
            cursor.execute(sql, *([] if parameters is None else [parameters]))
            return [tuple(row) for row in cursor.fetchall()] if cursor.description else []

    def execute(self, *statements):
        """Run statements in turn."""
        for statement in statements:
            self.query(statement)

    def client(self, script, *options, check=True):
        """Feed a script (text, bytes or a Path) to the client, and give the finished process."""
        if isinstance(script, Path):
            script = script.read_bytes()
        data = script.encode() if isinstance(script, str) else script
        done = subprocess.run([*self.command(), *options], input=data, capture_output=True)
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode(errors="replace")
        assert not (check and done.returncode), done.stderr
        return done

    def quote(self, name):
        """A name as an identifier."""
        mark = "`" if self.kind == "mysql" else '"'
        return mark + name.replace(mark, mark * 2) + mark

    def tables(self):
        """The names of the tables, sorted."""
        listed = "select table_name from information_schema.tables where table_schema = "
        sql = {
            "sqlite": "select name from sqlite_master where type = 'table'",
            "postgresql": listed + "current_schema()",
            "mysql": listed + "database()",
        }[self.kind]
        return sorted(name for (name,) in self.query(sql))


class SqliteDatabase(Database):
    kind = "sqlite"

    def __init__(self, path):
        self.path = Path(path)
        self.url = f"sqlite:///{path}"

    def connect(self):
        return sqlite3.connect(self.path, isolation_level=None)

    def command(self):
        return [program("sqlite3", "sqlite3"), "-bail", str(self.path)]


class PostgresqlDatabase(Database):
    kind = "postgresql"

    def __init__(self, server, name):
        self.server, self.name = server, name
        self.url = self.url_for("postgres")

    def url_for(self, login):
        """The URL for another `user` or `user:password`."""
        return f"postgresql://{login}@/{self.name}?host={self.server.folder}"

    def connect(self):
        import psycopg

        host = str(self.server.folder)
        return psycopg.connect(host=host, user="postgres", dbname=self.name, autocommit=True)

    def command(self):
        login = ["-h", str(self.server.folder), "-U", "postgres", "-d", self.name]
        return [program("psql", "postgresql"), "-Xq", "-v", "ON_ERROR_STOP=1", *login]


class MariadbDatabase(Database):
    kind = "mysql"

    def __init__(self, server, name):
        self.server, self.name = server, name
        self.socket = str(server.folder / "socket")
        self.url = self.url_for("root")

    def url_for(self, login):
        """The URL for another `user` or `user:password`."""
        return f"mysql://{login}@localhost/{self.name}?unix_socket={self.socket}"

    def connect(self):
        import pymysql

        return pymysql.connect(
            unix_socket=self.socket, user="root", database=self.name, autocommit=True
        )

    def command(self):
        login = [f"--socket={self.socket}", "--user=root", self.name]
        return [program("mariadb", "mariadb-server"), "--no-defaults", *login]


class MysqlDatabase(MariadbDatabase):
    def command(self):
        return [mysql_program("mysql"), *super().command()[1:]]


class PooledDatabase(PostgresqlDatabase):
    """Its `url` leads through pgbouncer, and `connect` and `command` do not."""

    def __init__(self, database, pooler):
        super().__init__(database.server, database.name)
        self.url = f"postgresql://postgres@/{self.name}?host={pooler.folder}"


class Server:
    """A server in a temporary folder: `with PostgresqlServer() as server`.

    A `durable` one keeps the stock settings, as benchmarks need; tests skip the disk's waits.
    """

    stop_signal = signal.SIGTERM

    def __init__(self, durable=False):
        self.durable = durable
        self.process = None
        self.numbers = itertools.count(1)
        # Servers refuse to run as root.
        nobody = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
        self.account = {"user": nobody.pw_uid, "group": nobody.pw_gid} if nobody else {}

    def __enter__(self):
        # Not pytest's folder: a socket's path must be short, and the server's user must reach it.
        self.folder = Path(tempfile.mkdtemp(prefix="donkey-", dir="/tmp"))
        try:
            if self.account:
                shutil.chown(self.folder, **self.account)
            self.install()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def install(self):
        if self._spawn(self.install_command()).wait():
            raise RuntimeError(self.log())

    def _spawn(self, command):
        with (self.folder / "log").open("ab") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            return subprocess.Popen(command, cwd=self.folder, **streams, **self.account)

    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def start(self):
        """Start the server if it is down, and wait until it answers."""
        if self.process is not None:
            return
        self.process = self._spawn(self.start_command())
        deadline = time.monotonic() + PATIENCE
        while True:
            try:
                self.admin.query("select 1")
                return
            except Exception as error:
                if self.process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(self.log()) from error
                time.sleep(0.02)

    def stop(self):
        """Stop the server, which cuts every connection."""
        if self.process is not None:
            self.process.send_signal(self.stop_signal)
            self.process.wait()
            self.process = None

    def restart(self):
        self.stop()
        self.start()

    @contextmanager
    def database(self):
        """A new, empty database, which is dropped afterwards."""
        self.start()
        name = f"test_{next(self.numbers)}"
        self.admin.execute(f"create database {name}")
        try:
            yield type(self.admin)(self, name)
        finally:
            self.start()
            self.drop(name)


class PostgresqlServer(Server):
    stop_signal = signal.SIGINT

    @property
    def admin(self):
        return PostgresqlDatabase(self, "postgres")

    def install_command(self):
        options = ["--username=postgres", "--encoding=UTF8", "--locale=C", "--no-sync"]
        return [program("initdb", "postgresql"), "--auth=trust", *options, "data"]

    def start_command(self):
        # Users that a test adds need their password.
        rules = "local all postgres trust\nlocal all all scram-sha-256\n"
        (self.folder / "data" / "pg_hba.conf").write_text(rules)
        quick = [] if self.durable else ["--fsync=off", "--full_page_writes=off"]
        where = ["-D", "data", "-k", str(self.folder), "--listen_addresses="]
        return [program("postgres", "postgresql"), *where, "--timezone=UTC", *quick]

    def drop(self, name):
        self.admin.execute(f"drop database {name} with (force)")


class MariadbServer(Server):
    @property
    def admin(self):
        return MariadbDatabase(self, "mysql")

    def _options(self):
        quick = ["--innodb-flush-log-at-trx-commit=0", "--innodb-log-file-size=8M"]
        quick += ["--innodb-flush-method=nosync", "--innodb-doublewrite=0", "--debug-no-sync"]
        folders = [f"--datadir={self.folder}/data", f"--tmpdir={self.folder}"]
        return ["--no-defaults", *folders, *([] if self.durable else quick)]

    def install_command(self):
        login = ["--auth-root-authentication-method=normal", "--skip-test-db"]
        return [program("mariadb-install-db", "mariadb-server"), *self._options(), *login]

    def start_command(self):
        where = [f"--socket={self.folder}/socket", "--skip-networking"]
        server = program("mariadbd", "mariadb-server")
        return [server, *self._options(), *where, "--character-set-server=utf8mb4"]

    def drop(self, name):
        # A failed test's connection may still hold a lock.
        users = f"select id from information_schema.processlist where db = '{name}'"
        for (number,) in self.admin.query(users):
            with suppress(Exception):  # It has just ended.
                self.admin.execute(f"kill {number}")
        self.admin.execute(f"drop database {name}")


class MysqlServer(MariadbServer):
    @property
    def admin(self):
        return MysqlDatabase(self, "mysql")

    def _options(self):
        quick = ["--innodb-flush-log-at-trx-commit=0", "--innodb-redo-log-capacity=32M"]
        quick += ["--innodb-flush-method=nosync", "--innodb-doublewrite=0", "--skip-log-bin"]
        quick += ["--performance-schema=off"]
        folders = [f"--datadir={self.folder}/data", f"--tmpdir={self.folder}"]
        return ["--no-defaults", *folders, *([] if self.durable else quick)]

    def install_command(self):
        return [mysql_program("mysqld"), *self._options(), "--initialize-insecure"]

    def start_command(self):
        where = [f"--socket={self.folder}/socket", "--skip-networking", "--mysqlx=off"]
        return [mysql_program("mysqld"), *self._options(), *where, "--character-set-server=utf8mb4"]


class Pgbouncer(Server):
    """In transaction mode, with few connections, so that each job meets what the last one left."""

    stop_signal = signal.SIGKILL  # It keeps nothing, and other signals may wait for its clients.

    def __init__(self, postgresql):
        super().__init__()
        self.postgresql = postgresql

    @property
    def admin(self):
        return PostgresqlDatabase(self, "postgres")

    def install(self):
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host={self.postgresql.folder} user=postgres\n"
            f"[pgbouncer]\nunix_socket_dir = {self.folder}\nlisten_port = 5432\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 3\n"
        )

    def start_command(self):
        return [program("pgbouncer", "pgbouncer"), "pgbouncer.ini"]
