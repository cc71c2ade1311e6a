"""Measures the signals of every case once, and keeps them, so that a fit takes seconds."""

import pickle
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from zlib import crc32

import numpy as np

from benchmarks.retrieval.cases import Case
from benchmarks.retrieval.checkouts import root_of
from benchmarks.retrieval.frozen import frozen_cases, frozen_snapshot
from benchmarks.retrieval.mining import mine, naming_cases
from codemate.retrieval import ranking
from codemate.retrieval.ranking.candidates import Candidates
from codemate.retrieval.ranking.features import QueryFeatures
from codemate.retrieval.ranking.model import length_shares
from codemate.retrieval.ranking.query import read_query
from codemate.retrieval.ranking.ranker import measure
from codemate.retrieval.ranking.signals import SIGNALS
from codemate.retrieval.ranking.signals.passages import PASSAGE_SIGNALS, Passages
from codemate.retrieval.search import files_under

SECONDARY_GAIN = 0.5


@dataclass(frozen=True)
class Choice:
    """One choice for a ranker: among a query's files, or among the passages of a right file."""

    case: Case
    values: np.ndarray  # By row and signal.
    gains: np.ndarray  # By row: above zero for a right one.
    guesses: np.ndarray  # By row: how likely it is to be taken for a right one.
    shares: np.ndarray
    paths: tuple[str, ...] = ()


def choices(groups, options):
    """The choices of files and of passages, for the cases of `groups` and for mined ones."""
    files, passages = [], []
    code = b"".join(map(Path.read_bytes, sorted(Path(ranking.__file__).parent.rglob("*.py"))))
    measured = options.work / f"choices-{crc32(code + repr(groups).encode()):x}"
    for repo in dict.fromkeys(repo for repo, _, _ in groups):
        name, own = repo.replace("/", "+"), [group for group in groups if group[0] == repo]
        mined = kept(options.work / "mined" / f"{name}.pickle", _mined, own, options)
        found = kept(measured / f"{name}.pickle", _measure, own, mined, options)
        files, passages = files + found[0], passages + found[1]
    return files, passages


def kept(file, make, *arguments):
    """What `make` returns, from `file` if an earlier run left it there."""
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(pickle.dumps(make(*arguments)))
    return pickle.loads(file.read_bytes())


def file_gains(case, paths):
    gains = dict.fromkeys(case.secondary, SECONDARY_GAIN) | dict.fromkeys(case.relevant, 1.0)
    return np.array([gains.get(path, 0.0) for path in paths])


def _mined(groups, options):
    repo = groups[0][0]
    return list(mine(repo, root_of(repo, options), [commit for _, commit, _ in groups]))


def _measure(groups, mined, options):
    repo, last, _ = groups[-1]
    named = list(naming_cases(repo, last, frozen_snapshot(repo, last, options)))
    more = [(repo, base, list(own)) for base, own in groupby(mined, lambda case: case.commit)]
    files, passages = [], []
    for case, reader in frozen_cases([*groups, (repo, last, named), *more], options):
        features = QueryFeatures(reader.snapshot, read_query(case.query))
        shares = length_shares(features.query)
        pool = Candidates(features, files_under(reader.snapshot, "", case.query))
        if case.set != "named" and len(pool.files):
            values, gains = measure(SIGNALS, pool).astype("f4"), file_gains(case, pool.paths)
            files.append(Choice(case, values, gains, pool.first_guess, shares, tuple(pool.paths)))
        passages += _passage_choices(case, features, shares)
    return files, passages


def _passage_choices(case, features, shares):
    snapshot = features.snapshot
    for path in dict.fromkeys(path for path, _ in case.lines if path in snapshot.numbers):
        pool = Passages(features, np.array([snapshot.numbers[path]]))
        starts, ends = (snapshot.column(f"chunk.{edge}")[pool.chunks] for edge in ("start", "end"))
        lines = np.array([[line] for own, line in case.lines if own == path])
        gains = ((starts <= lines) & (lines <= ends)).any(axis=0).astype(float)
        values = measure(PASSAGE_SIGNALS, pool).astype("f4")
        yield Choice(case, values, gains, pool.word_scores, shares)
