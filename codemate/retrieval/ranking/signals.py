"""The named signals that a file is ranked by. A signal's docstring is what `--explain` prints.

Each gives one number, mostly from 0 to 1, for each candidate file. To add one, write it here and
run `python -m benchmarks.retrieval.fit`.
"""

from collections.abc import Callable

import numpy as np

from codemate.retrieval.ranking.candidates import Candidates
from codemate.retrieval.ranking.evidence import PACKAGE_FILES
from codemate.retrieval.ranking.scoring import best_by, bm25, relative, top
from codemate.retrieval.reading import terms
from codemate.retrieval.reading.languages import Kind
from codemate.retrieval.reading.roles import Role
from codemate.retrieval.store.arrays import Array

Signal = Callable[[Candidates], Array]
SIGNALS: dict[str, Signal] = {}


def signal(measure: Signal) -> Signal:
    SIGNALS[measure.__name__] = measure
    return measure


@signal
def file_words(c: Candidates) -> Array:
    """the file has the query's words"""
    return c.scaled(c.evidence.file_scores)


@signal
def file_title(c: Candidates) -> Array:
    """the file has the words of the query's first line"""
    return c.scaled(c.evidence.file_words.total(c.evidence.title_weights))


@signal
def file_coverage(c: Candidates) -> Array:
    """the file lacks few of the query's words"""
    return c.scaled(c.evidence.file_words.coverage(c.query.weights))


@signal
def chunk_words(c: Candidates) -> Array:
    """one passage has the query's words"""
    return c.scaled(c.evidence.best_chunk(c.evidence.chunk_scores))


@signal
def chunk_title(c: Candidates) -> Array:
    """one passage has the words of the query's first line"""
    return c.scaled(c.evidence.best_chunk(c.evidence.chunk_words.total(c.evidence.title_weights)))


@signal
def many_chunks(c: Candidates) -> Array:
    """several passages match well"""
    scores = relative(c.evidence.chunk_scores) ** 4
    return c.scaled(np.bincount(c.snapshot.chunk_files, scores) ** 0.25)


@signal
def opening(c: Candidates) -> Array:
    """the file opens with the query's words"""
    return c.scaled(c.evidence.chunk_scores[c.snapshot.first_chunks[:-1]])


@signal
def density(c: Candidates) -> Array:
    """the whole file is about the query"""
    scores = c.evidence.chunk_words.total(c.evidence.title_weights)
    return c.scaled(
        np.bincount(c.snapshot.chunk_files, scores) / (c.snapshot.column("file.chunks") + 2)
    )


@signal
def file_phrases(c: Candidates) -> Array:
    """the file has the query's words side by side"""
    return c.scaled(c.evidence.file_pairs.total(np.ones(len(c.query.pairs))), floor=3)


@signal
def chunk_phrases(c: Candidates) -> Array:
    """one passage has the query's words side by side"""
    scores = c.evidence.chunk_pairs.total(np.ones(len(c.query.pairs)))
    return c.scaled(c.evidence.best_chunk(scores), floor=4)


@signal
def names(c: Candidates) -> Array:
    """its definitions are named with the query's words"""
    return c.scaled(c.evidence.file_names.total(c.query.weights))


@signal
def names_title(c: Candidates) -> Array:
    """its definitions are named with the words of the first line"""
    return c.scaled(c.evidence.file_names.total(c.evidence.title_weights))


def _best_name(c: Candidates, kind: Kind, weights: Array) -> Array:
    scores = c.evidence.symbol_words.total(weights) * (c.snapshot.column("symbol.kind") == kind)
    found = np.flatnonzero(scores)
    return c.scaled(
        best_by(c.snapshot.symbol_files[found], scores[found], c.evidence.file_count), floor=2
    )


@signal
def type_name(c: Candidates) -> Array:
    """one type's name is close to the query"""
    return _best_name(c, Kind.TYPE, c.evidence.title_weights)


@signal
def function_name(c: Candidates) -> Array:
    """one function's name is close to the query"""
    return _best_name(c, Kind.FUNCTION, c.evidence.title_weights)


@signal
def defines(c: Candidates) -> Array:
    """it defines an identifier of the query"""
    return c.scaled(c.evidence.defined, floor=1)


@signal
def defines_title(c: Candidates) -> Array:
    """it defines an identifier of the first line"""
    return c.scaled(c.evidence.defining_files(c.query.title_names), floor=1)


@signal
def defines_method(c: Candidates) -> Array:
    """x"""
    return c.scaled(
        c.evidence.defining_files({n: w for n, w in c.query.names.items() if "." in n}), floor=1
    )


@signal
def defines_size(c: Candidates) -> Array:
    """x"""
    found, worth = c.evidence.definitions(c.query.title_names)
    lines = (
        c.snapshot.column("symbol.end")[found.documents]
        - c.snapshot.column("symbol.start")[found.documents]
    )
    return c.scaled(
        best_by(
            c.snapshot.symbol_files[found.documents], worth * np.log1p(lines), c.evidence.file_count
        ),
        floor=3,
    )


@signal
def mentions(c: Candidates) -> Array:
    """it uses the query's identifiers, letter for letter"""
    names = {n: w for n, w in c.query.names.items() if w > 0.5}
    found = c.snapshot.find("mentions", np.fromiter(map(terms.exact_term, names), np.uint32))
    lengths = c.snapshot.column("mentions.lengths") * c.snapshot.live["file"]
    return c.scaled(
        bm25(found, len(names), lengths, levelling=0.3).total(np.fromiter(names.values(), float)),
        floor=1,
    )


@signal
def path_words(c: Candidates) -> Array:
    """its path has the query's words"""
    return c.scaled(c.evidence.path_words.total(c.query.weights), floor=1)


@signal
def path_title(c: Candidates) -> Array:
    """its path has the words of the first line"""
    return c.scaled(c.evidence.path_words.total(c.evidence.title_weights), floor=1)


@signal
def file_name(c: Candidates) -> Array:
    """the query spells out the file's name"""
    return c.name_shares(c.query.title_words)


@signal
def file_name_whole(c: Candidates) -> Array:
    """x"""
    return c.name_shares(c.query.title_words) > 0.85


@signal
def file_name_body(c: Candidates) -> Array:
    """x"""
    return c.name_shares(c.query.words[:200]) ** 2


@signal
def file_name_lead(c: Candidates) -> Array:
    """x"""
    return c.name_shares(c.query.title_words[:2]) ** 2


@signal
def named_path(c: Candidates) -> Array:
    """the query names this file or module"""
    return c.evidence.named_files[c.files]


@signal
def stack_trace(c: Candidates) -> Array:
    """it is in the query's stack trace"""
    nearness = np.zeros(c.evidence.file_count)
    for file, _, weight in c.evidence.traced:
        nearness[file] = max(nearness[file], weight)
    return np.asarray(relative(nearness[c.files]) * (nearness.max() > 0.1))


def _history(c: Candidates, weights: Array) -> Array:
    if c.evidence.commits is None:
        return np.zeros(len(c.files))
    commits, files = c.snapshot.changes
    scores = relative(c.evidence.commits.total(weights)) ** 3
    scores /= np.sqrt(np.maximum(np.bincount(commits, minlength=len(scores)), 1))
    return c.scaled(np.bincount(files, scores[commits], c.evidence.file_count) ** 0.5)


@signal
def history(c: Candidates) -> Array:
    """commits like the query changed it"""
    return _history(c, c.query.weights)


@signal
def history_title(c: Candidates) -> Array:
    """commits like the first line changed it"""
    return _history(c, c.evidence.title_weights)


@signal
def churn(c: Candidates) -> Array:
    """it changes often"""
    return c.scaled(np.log1p(np.bincount(c.snapshot.changes[1], minlength=c.evidence.file_count)))


@signal
def recent(c: Candidates) -> Array:
    """it changed lately"""
    commits, files = c.snapshot.changes
    return c.scaled(np.log1p(np.bincount(files, np.exp(-commits / 300), c.evidence.file_count)))


def _pointed_to(c: Candidates, role: Role, count: int) -> Array:
    snapshot = c.snapshot
    scores = c.evidence.chunk_scores + c.evidence.chunk_words.total(c.evidence.title_weights)
    scores = scores * (c.evidence.roles == role)[snapshot.chunk_files]
    chunks = top(scores, count)
    if not len(chunks):
        return np.zeros(len(c.files))
    uses = [snapshot.uses(chunk) for chunk in chunks]
    used, groups = np.unique(np.concatenate(uses), return_inverse=True)
    votes = np.bincount(groups, np.repeat(relative(scores[chunks]) ** 2, [len(u) for u in uses]))
    found = snapshot.find("defines", used)
    found = found.where(
        (snapshot.column("symbol.kind")[found.documents] <= Kind.FUNCTION)
        & (c.evidence.roles[snapshot.symbol_files[found.documents]] == Role.SOURCE)
    )
    found = found.grouped(snapshot.symbol_files)
    spread = snapshot.frequencies("mentions", used)
    worth = (
        votes
        * np.log(c.evidence.file_count / np.maximum(spread, 1)).clip(0) ** 2
        / np.maximum(np.bincount(found.asked, minlength=len(used)), 1)
    )
    return c.scaled(np.bincount(found.documents, worth[found.asked], c.evidence.file_count) ** 0.5)


@signal
def tested_by(c: Candidates) -> Array:
    """tests that match the query use what it defines"""
    return _pointed_to(c, Role.TEST, 10)


@signal
def used_by(c: Candidates) -> Array:
    """code that matches the query uses what it defines"""
    return _pointed_to(c, Role.SOURCE, 10)


@signal
def test_name(c: Candidates) -> Array:
    """a test or a page that matches the query is named after it"""
    scores = relative(c.evidence.file_scores) + relative(
        c.evidence.best_chunk(c.evidence.chunk_scores)
    )
    tests = top(scores * np.isin(c.evidence.roles, [Role.TEST, Role.DOCS]), 6)
    total = np.zeros(len(c.files))
    for rank, file in enumerate(tests):
        words = [
            w
            for t in terms.split_tokens(c.snapshot.paths[file].rpartition(".")[0])
            for w in terms.split_words(t.decode())
        ]
        total += c.name_shares(
            [w for w in words[1:] or words if w not in ("test", "tests")]
        ) ** 2 / (1 + rank / 2)
    return total / 2


@signal
def central(c: Candidates) -> Array:
    """many files use what it defines"""
    return relative(np.log1p(c.snapshot.users_of_types(c.files)))


@signal
def size(c: Candidates) -> Array:
    """it is large"""
    return np.log1p(c.snapshot.file_lengths[c.files]) / 10


@signal
def tiny(c: Candidates) -> Array:
    """it is nearly empty"""
    return np.exp(-c.snapshot.file_lengths[c.files] / 150)


@signal
def functions(c: Candidates) -> Array:
    """it holds code, not only declarations"""
    kinds = c.snapshot.column("symbol.kind")
    return np.array(
        [
            np.log1p(
                (
                    kinds[c.snapshot.first_symbols[f] : c.snapshot.first_symbols[f + 1]]
                    == Kind.FUNCTION
                ).sum()
            )
            / 5
            for f in c.files
        ]
    )


@signal
def depth(c: Candidates) -> Array:
    """it lies deep in the tree"""
    return np.log1p([path.count("/") for path in c.paths])


@signal
def package_file(c: Candidates) -> Array:
    """it is a package's front file"""
    return np.array(
        [path.rpartition("/")[2].partition(".")[0] in PACKAGE_FILES for path in c.paths]
    )


@signal
def folder(c: Candidates) -> Array:
    """its neighbours match too"""
    _, groups = np.unique([path.rpartition("/")[0] for path in c.paths], return_inverse=True)
    strength = relative(c.first_guess) ** 4
    return relative(np.sqrt(np.maximum(np.bincount(groups, strength)[groups] - strength, 0)))


@signal
def main_tree(c: Candidates) -> Array:
    """x"""
    tops = [p.partition("/")[0] if "/" in p else "" for p in c.snapshot.paths]
    _, groups = np.unique(tops, return_inverse=True)
    mass = np.bincount(
        groups,
        c.snapshot.file_lengths * (c.evidence.roles == Role.SOURCE) * c.snapshot.live["file"],
    )
    return relative(mass)[groups[c.files]] ** 0.5


def _role(c: Candidates, *roles: Role) -> Array:
    return np.isin(
        c.evidence.roles[c.files], [role for role in roles if role not in c.query.wanted]
    )


@signal
def is_test(c: Candidates) -> Array:
    """it is a test, and none was asked for"""
    return _role(c, Role.TEST)


@signal
def test_word(c: Candidates) -> Array:
    """it is a test, and the query speaks of tests"""
    return _role(c, Role.TEST) * any(w.startswith("test") for w in c.query.title_words)


@signal
def is_example(c: Candidates) -> Array:
    """it is an example or a copy of another project"""
    return _role(c, Role.EXAMPLE, Role.VENDORED)


@signal
def is_prose(c: Candidates) -> Array:
    """it is documentation, and none was asked for"""
    return _role(c, Role.DOCS, Role.CHANGELOG)


@signal
def is_data(c: Candidates) -> Array:
    """it is configuration, markup or data"""
    return _role(c, Role.CONFIG, Role.MARKUP, Role.DATA)


@signal
def asked_for(c: Candidates) -> Array:
    """it is the kind of file that the query asks for"""
    return np.isin(c.evidence.roles[c.files], list(c.query.wanted))


@signal
def meaning(c: Candidates) -> Array:
    """one passage is close to the query in meaning"""
    return c.scaled(c.evidence.best_chunk(c.evidence.chunk_meanings))


@signal
def meaning_spread(c: Candidates) -> Array:
    """several passages are close to the query in meaning"""
    return c.scaled(np.bincount(c.snapshot.chunk_files, c.evidence.chunk_meanings**2) ** 0.5)
