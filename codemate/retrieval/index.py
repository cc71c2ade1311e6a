"""Searches a project's files as they are on disk.

This is the face of the package. It loads numpy and the rest only when first used, so that making
an Index costs nothing at start-up.
"""

import logging
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import TYPE_CHECKING

from codemate.errors import CodemateError
from codemate.retrieval.listing import Listing
from codemate.retrieval.passage import Passage
from codemate.retrieval.pool import StoppedError, WorkerPool
from codemate.retrieval.results import IndexReport, IndexStatus, SearchResult, Symbol, Usages
from codemate.settings.schema import Settings, SettingsSource, current
from codemate.translation import phrase
from codemate.workspace.project import Project

if TYPE_CHECKING:
    from codemate.retrieval.ranking.features import Neighbours, QueryFeatures
    from codemate.retrieval.search import PassageReader
    from codemate.retrieval.store.arrays import Array
    from codemate.retrieval.store.snapshot import Snapshot
    from codemate.retrieval.store.store import IndexStore
    from codemate.retrieval.vectors.vectors import Vectors

__all__ = ["Index", "IndexStatus", "Symbol"]

log = logging.getLogger(__name__)

_MANY_FILES = 2_000

# Told the stage ("indexing" or "vectors"), how much of it is done, and its total.
Watcher = Callable[[str, int, int], None]


class Index:
    """A project's search index.

    Safe to use from several threads. Everything blocks but `status`, `start`, `pause`, `resume` and
    `close`.
    """

    def __init__(
        self,
        project: Project,
        settings: SettingsSource,
        *,
        watcher: Watcher = lambda stage, done, total: None,
        on_status: Callable[[IndexStatus], None] = lambda status: None,
    ) -> None:
        """`watcher` and `on_status` are called from any thread."""
        self.project = project
        self._settings = settings
        self.status = IndexStatus("")
        self.paused = False
        self._watcher = watcher
        self._on_status = on_status
        self._listing = Listing(project)
        self._parsers, self._embedders = WorkerPool(), WorkerPool()
        self._lock = threading.Lock()
        self._opened_store: IndexStore | None = None
        self._opened_vectors: Vectors | None = None
        self._background: threading.Thread | None = None
        self._wake = threading.Event()
        self._makes_vectors = False
        self._tried_download = False
        self.settled: Future[None] = Future()  # Done once the background work has caught up.
        self._parsing = 0

    @property
    def settings(self) -> Settings:
        return current(self._settings)

    def start(self, *, vectors: bool = True) -> None:
        """Bring the index up to date in the background, and keep its vectors so."""
        self._makes_vectors = vectors
        self._wake.set()
        if self._background is None:
            self._background = threading.Thread(target=self._keep_up, name="codemate-index")
            self._background.daemon = True
            self._report(IndexStatus(phrase("indexing"), busy=True))
            self._background.start()

    def pause(self) -> None:
        """Stop making vectors. Keywords stay fresh, since every search needs them."""
        self.paused = True
        self._embedders.stop()
        self._wake.set()

    def resume(self) -> None:
        """Go on making vectors, also after a failure."""
        if self.paused:
            self._embedders, self.paused = WorkerPool(), False
        self.start()

    def close(self) -> None:
        """Stop background work."""
        self._parsers.stop()
        self._embedders.stop()
        self._wake.set()
        if self._background:
            self._background.join(timeout=2)
        if self._opened_store:
            self._opened_store.close()
        if self._opened_vectors:
            self._opened_vectors.close()

    @property
    def is_building(self) -> bool:
        """Whether so many files are being parsed that a search would have to wait for seconds."""
        return self._parsing > _MANY_FILES

    @property
    def lacks_model(self) -> bool:
        """Whether the embedding model has yet to be downloaded."""
        return bool(self._vectors and self._vectors.is_missing)

    @property
    def exists(self) -> bool:
        """Whether this checkout has been indexed before."""
        return self._store.folder.exists()

    def files(self) -> list[str]:
        """Sorted paths, without files of secrets. In a huge tree, as they were a moment ago."""
        return self._listing.paths() if self._may_index() else []

    def symbols(self, prefix: str, limit: int = 20) -> list[Symbol]:
        """Definitions whose names match what was typed, quickly enough for a menu."""
        from codemate.retrieval.symbols import find_symbols

        if not self._may_index():
            return []
        snapshot = self._store.snapshot
        if not snapshot.segments and self._background is None:
            snapshot = self.snapshot()
        return find_symbols(snapshot, prefix, limit)

    def search(self, query: str, k: int = 10, under: str | None = None) -> list[Passage]:
        """The best passages, best first, optionally only from the folder or file `under`."""
        return [found.passage for found in self.search_scored(query, k, under)]

    def search_whole(self, query: str, k: int, under: str | None, tokens: int) -> list[Passage]:
        """As `search`, for a model to read: whole functions within `tokens`, in order."""
        from codemate.retrieval.extent import without_imports
        from codemate.retrieval.packing import in_reading_order, pack
        from codemate.retrieval.search import PassageReader

        found = self.search(query, k, under)
        reader = PassageReader(self.project.root, self.latest)
        return in_reading_order(pack(reader, without_imports(reader, query, found), tokens))

    def usages(self, name: str) -> Usages:
        """Where `name` is defined and used."""
        from codemate.retrieval.search import PassageReader, files_under
        from codemate.retrieval.usages import find_usages

        snapshot = self.snapshot()
        if not snapshot.segments:
            return Usages([], [], 0)
        reader = PassageReader(self.project.root, snapshot)
        return find_usages(reader, name, files_under(snapshot, ""))

    def search_scored(
        self, query: str, k: int = 10, under: str | None = None, *, fresh: bool = True
    ) -> list[SearchResult]:
        """As `search`, with the reasons for each place. Unless `fresh`, the disk is not checked."""
        from codemate.retrieval.search import PassageReader, best_passages, files_under

        if (vectors := self._vectors) and vectors.is_missing:
            self._download(vectors)
        snapshot = self.snapshot() if fresh else self.latest
        files = files_under(snapshot, self.inside(under), query)
        if not files.any():
            return []
        reader = PassageReader(self.project.root, snapshot)
        return best_passages(reader, query, max(k, 0), files, self._meaning)

    def search_literally(self, query: str, k: int) -> list[SearchResult]:
        """As `search_scored`, by the query's own words alone, which never takes long."""
        from codemate.retrieval.search import PassageReader, by_own_words, files_under

        reader = PassageReader(self.project.root, self.snapshot())
        files = files_under(reader.snapshot, "", query)
        return by_own_words(reader, query, k, files) if files.any() else []

    def why_nothing(self, query: str, under: str | None = None) -> str:
        """What to tell someone whose search has just found nothing."""
        from codemate.retrieval.report import why_nothing

        has_vectors = bool(self._vectors and self._vectors.is_usable)
        return why_nothing(self.latest, query, self.inside(under), has_vectors=has_vectors)

    def snapshot(self) -> "Snapshot":
        """The keyword index, brought up to date."""
        if not self._may_index():
            raise CodemateError(
                f"{self.project.root} is too broad to index unasked.",
                "Start codemate in a project's folder, or run `codemate index` here.",
            )
        before = self._store.snapshot
        try:
            snapshot = self._store.refresh(self._progress("indexing"))
        finally:
            self._parsing = 0
            if self.status.label.startswith("indexing"):
                self._rest()
        if snapshot is not before:
            self._wake.set()
        return snapshot

    @property
    def is_watched(self) -> bool:
        """Whether it learns of changes without a scan."""
        return bool(self._opened_store and self._opened_store.is_watched)

    def watched_version(self) -> tuple[str, int] | None:
        """Changes whenever `git status` might. None unless the files are being watched."""
        return (self.snapshot().manifest.head, self._store.changes) if self.is_watched else None

    @property
    def latest(self) -> "Snapshot":
        """The keyword index as the last search left it."""
        return self._store.snapshot

    def clear(self) -> None:
        """Forget every parsed file. Vectors stay, since they are keyed by their text."""
        self._store.prepare(afresh=True)

    def build(self) -> None:
        """Build everything now, wherever the project is. A failing model only leaves a notice."""
        self._store.prepare()
        self._fill(self.snapshot())

    def report(self) -> IndexReport:
        from codemate.retrieval.report import report_on

        return report_on(self.snapshot(), self._vectors)

    def inside(self, under: str | None) -> str:
        """`under` as the index writes paths; empty for the root."""
        path = Path(os.path.normpath(self.project.root / (under or "")))
        if not path.is_relative_to(self.project.root):
            path = path.resolve()
        if not path.is_relative_to(self.project.root):
            raise CodemateError(
                f"{under} is outside {self.project.root}.", "Name a folder in the project."
            )
        return "/".join(path.relative_to(self.project.root).parts)

    @property
    def _store(self) -> "IndexStore":
        from codemate.retrieval.store.store import IndexStore

        with self._lock:
            self._opened_store = self._opened_store or IndexStore(self.project, self._parsers)
            return self._opened_store

    @property
    def _vectors(self) -> "Vectors | None":
        """Follows the setting, which can change during a session."""
        model = self.settings.retrieval.embedding_model
        if model.lower() in ("", "none"):
            return None

        from codemate.retrieval.vectors.vectors import Vectors

        with self._lock:
            if self._opened_vectors is None or self._opened_vectors.model != model:
                self._opened_vectors = Vectors(self.project, self.settings)
            return self._opened_vectors

    def _meaning(
        self, reader: "PassageReader", features: "QueryFeatures", files: "Array"
    ) -> "Neighbours | None":
        """A model that fails is reported, and adds nothing."""
        from codemate.retrieval.vectors.meaning import neighbours

        if not (vectors := self._vectors) or not vectors.is_usable or not features.query.words:
            return None
        try:
            return neighbours(vectors, reader.lines, features, files)
        except CodemateError as error:
            self._notify(error)
            return None

    def _may_index(self) -> bool:
        return not self.project.is_too_broad or self.exists

    def _keep_up(self) -> None:
        """Sleeps until a search finds that files have changed."""
        while self._wake.wait() and not self._parsers.stopped.is_set():
            try:
                self.snapshot()
                self._wake.clear()
                self.files()
                self._store.settle()
                if not self.settled.done():
                    self._warm_up()
                    self.settled.set_result(None)
                if self._makes_vectors and not self.paused:
                    self._fill(self.latest)
            except CodemateError as error:
                self._wake.clear()
                self._notify(error)
            except Exception:  # Nobody waits on this thread, and the next search will try again.
                self._wake.clear()
                log.exception("Indexing failed.")
            self._rest()
            if self._parsers.stopped.is_set():
                return

    def _warm_up(self) -> None:
        """Search once, so that the user's first question finds the modules and tables loaded."""
        from codemate.retrieval.packing import pack
        from codemate.retrieval.search import PassageReader

        found = self.search_literally("where is the main function", 1)
        pack(PassageReader(self.project.root, self.latest), [one.passage for one in found], 1_000)

    def _download(self, vectors: "Vectors") -> None:
        """Fetch the model for later searches, once, unless the background work is doing so."""

        def download() -> None:
            try:
                vectors.download(self._embedders)
            except StoppedError:
                log.debug("The download was paused or ended.")
            except CodemateError as error:
                self._notify(error)

        if not self._tried_download and not self._makes_vectors and not self.status.notice:
            self._tried_download = True
            threading.Thread(target=download, name="codemate-download", daemon=True).start()

    def _fill(self, snapshot: "Snapshot") -> None:
        if (vectors := self._vectors) is None:
            return
        try:
            if failed := vectors.fill(snapshot, self._embedders, self._progress("vectors")):
                cause = f"The embedding model hung or crashed on {', '.join(failed[:3])}."
                self._notify(CodemateError(cause, "Those passages are found by keywords only."))
        except StoppedError:
            log.debug("Making vectors was paused or ended.")
        except CodemateError as error:
            self._makes_vectors = False
            self._notify(error)
        finally:
            self._rest()

    def _progress(self, stage: str) -> Callable[[int, int], None]:
        def show(done: int, total: int) -> None:
            label = phrase("indexing {share}%", share=done * 100 // total)
            if stage == "vectors":
                label = phrase("vectors {share}%", share=done * 100 // total)
            self._report(IndexStatus(label, True, self.status.notice))
            self._parsing = total - done if stage == "indexing" else 0
            self._watcher(stage, done, total)

        return show

    def _rest(self) -> None:
        count = len(self._store.snapshot.manifest.keys)
        label = phrase("{count:,} indexed", count=count) if count else phrase("not indexed")
        self._report(
            IndexStatus(
                phrase("vectors paused") if self.paused else label, False, self.status.notice
            )
        )

    def _notify(self, error: CodemateError) -> None:
        log.warning("%s", error)
        self._report(IndexStatus(self.status.label, self.status.busy, str(error)))

    def _report(self, status: IndexStatus) -> None:
        if status != self.status:
            self.status = status
            self._on_status(status)
