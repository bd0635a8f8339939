"""The connections to stores that one commit shares."""

from dataclasses import dataclass, field
from pkgutil import resolve_name

from donkey.core.commit import Commit
from donkey.core.paths import RemotePath
from donkey.core.services import Service, injected
from donkey.files.http import HttpClient
from donkey.files.remote.store import Store

STORES = {
    "s3": "donkey.files.remote.s3:S3Store",
    "gs": "donkey.files.remote.filesystem:FsspecStore",
    "az": "donkey.files.remote.filesystem:AzureStore",
    "sftp": "donkey.files.remote.sftp:SftpStore",
}


@dataclass(eq=False, kw_only=True)
class Stores(Service):
    commit: Commit = injected(Commit)
    http_client: HttpClient = injected(HttpClient)
    _stores: dict[RemotePath, Store] = field(default_factory=dict, init=False)

    def store_of(self, path: RemotePath) -> Store:
        if (root := path.with_path("")) not in self._stores:
            self._stores[root] = self._new_store(root)
            self.commit.cleanup.callback(self._stores[root].close)
        return self._stores[root]

    def _new_store(self, root: RemotePath) -> Store:
        if root.is_http:
            from donkey.files.remote.web import WebStore

            return WebStore(root, self.http_client)
        store: Store = resolve_name(STORES[root.scheme])(root)
        return store
