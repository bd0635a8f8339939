"""Writing rows to the table t, by a load or by a script, so that one test serves both."""

from contextlib import contextmanager
from pathlib import Path

from donkey.core.errors import DonkeyError
from tests.support.loading import loading


class ScriptFailed(DonkeyError):
    """The database's client stopped at an error."""


def by_load(launch, database, text, user=None, **keys):
    keys = loading(database, text, **keys)
    return launch(keys | ({"output.db.url": database.url_for(f"{user}:pw")} if user else {}))


def script_for(launch, database, text, **keys):
    keys = loading(database, text, dialect=database.kind, **keys)
    del keys["output.db.url"]
    launch(keys | {"output.filename": "out.sql"})
    return Path("out.sql").read_bytes().decode()


def by_script(launch, database, text, user=None, **keys):
    script, options = script_for(launch, database, text, **keys), []
    if database.kind == "sqlite":
        script = f"pragma foreign_keys = on;\n{script}"
    elif user and database.kind == "postgresql":
        script = f"set role {user};\n{script}"
    elif user:
        options = [f"--user={user}", "--password=pw"]
    done = database.client(script, *options, check=False)
    if done.returncode:
        raise ScriptFailed(done.stderr)
    return done


def new_user(database, *grants):
    """A user with the password `pw` and these rights, such as `insert on t`."""
    user = f"user_{database.name}"
    password = "password" if database.kind == "postgresql" else "identified by"
    database.execute(f"create user {user} {password} 'pw'")
    database.execute(*(f"grant {grant} to {user}" for grant in grants))
    return user


@contextmanager
def server_setting(mysql, name, value):
    mysql.execute(f"set global {name} = {value}")
    try:
        yield
    finally:
        mysql.execute(f"set global {name} = default")
