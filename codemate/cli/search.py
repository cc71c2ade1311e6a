"""`codemate search` and `codemate index`."""

import sys
from collections.abc import Iterator
from contextlib import closing, nullcontext

import click

from codemate.cli.json_output import print_json
from codemate.cli.options import chosen_folder, folder_option, open_chosen_project
from codemate.cli.progress import ProgressBars, mention_vectors
from codemate.errors import CodemateError
from codemate.retrieval.index import Index
from codemate.retrieval.results import SearchResult
from codemate.runtime import collector
from codemate.workspace.loaders import load_json
from codemate.workspace.text import encodable, printable

_PREVIEW_LINES = 6
_PREVIEW_COLUMNS = 160


@click.command()
@folder_option
@click.argument("query", nargs=-1)
@click.option(
    "-k",
    "count",
    type=click.IntRange(1, 1_000),
    default=10,
    metavar="N",
    help="Print the best N passages; the default is 10.",
)
@click.option("--path", "under", metavar="DIR", help="Search only this folder or file.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option("--stdin", is_flag=True, help="Read one JSON string a line; print one array a line.")
@click.option("--explain", is_flag=True, help="Show what each signal adds to each score.")
def search(
    query: tuple[str, ...],
    count: int,
    under: str | None,
    *,
    as_json: bool,
    stdin: bool,
    explain: bool,
) -> None:
    """Print the passages that best match QUERY."""
    text = " ".join(query)
    if stdin and query:
        raise click.UsageError("Give QUERY or --stdin, not both.")
    if not stdin and not text.strip():
        raise click.UsageError("Give a QUERY, such as: codemate search 'how is the cookie signed'")
    bars = ProgressBars()
    with closing(Index(*open_chosen_project(), watcher=bars.show)) as opened:
        under = _existing(opened, under)
        said, is_first = "", not opened.exists
        for asked in _read_queries() if stdin else [text]:
            with closing(bars), nullcontext() if stdin else collector.paused():
                results = opened.search_scored(asked, count, under)
            if opened.status.notice != said:
                click.echo(said := opened.status.notice, err=True)
            if not (stdin or any(found.relevance for found in results)):
                _say_why_not(opened, asked, under, has_results=bool(results))
            if as_json or stdin:
                print_json([_to_json(found, explain=explain) for found in results])
            else:
                _print_results(results, asked, explain=explain)
        if is_first:
            mention_vectors(opened)


@click.command()
@folder_option
@click.option("--rebuild", is_flag=True, help="Parse every file again.")
@click.option("-v", "--verbose", is_flag=True, help="Name every file that was skipped.")
def index(*, rebuild: bool, verbose: bool) -> None:
    """Build the search index, vectors too, and say what was skipped."""
    from codemate.retrieval.report import describe

    bars = ProgressBars(plain_lines=True)
    with closing(Index(*open_chosen_project(), watcher=bars.show)) as opened:
        if rebuild:
            opened.clear()
        with closing(bars):
            opened.build()
        if opened.status.notice:
            click.echo(opened.status.notice, err=True)
        click.echo(printable(describe(opened.report(), every_file=verbose)))


def _say_why_not(opened: Index, query: str, under: str | None, *, has_results: bool) -> None:
    from codemate.retrieval.report import lacks_words

    if not has_results:
        click.echo(printable(opened.why_nothing(query, under)), err=True)
    elif lacks_words(opened.latest, query):
        click.echo("No file has these words. These are only the nearest in meaning.", err=True)


def _existing(opened: Index, under: str | None) -> str | None:
    """`under` from the project's root or, failing that, from the current folder."""
    if under is None:
        return None
    for base in (opened.project.root, chosen_folder().resolve()):
        if (base / under).exists():
            return opened.inside(str(base / under))
    raise CodemateError(
        f"There is no {printable(under)} in {opened.project.root}.",
        "Give --path a folder or a file of the project.",
    )


def _read_queries() -> Iterator[str]:
    for number, line in enumerate(sys.stdin.buffer, 1):
        if not line.strip():
            continue
        try:
            query = load_json(line.decode("utf-8-sig"))
        except (CodemateError, ValueError):
            query = None
        if not isinstance(query, str):
            raise CodemateError(
                f"Line {number} of the input is not a JSON string in UTF-8.",
                'Write each query in double quotes, as in "session cookie".',
            )
        yield encodable(query)


def _to_json(found: SearchResult, *, explain: bool) -> dict[str, object]:
    signals = {name: round(part, 4) for name, part in found.reasons.items() if part}
    return found.passage.to_json() | ({"signals": signals} if explain else {})


def _print_results(results: list[SearchResult], query: str, *, explain: bool) -> None:
    for found in results:
        passage = found.passage
        place = click.style(printable(passage.location), bold=True)
        click.echo(
            "  ".join(filter(None, [place, printable(passage.symbol), f"{passage.score:.2f}"]))
        )
        for line in _reasons(found) if explain else _preview(found, query):
            click.echo(printable(line)[:_PREVIEW_COLUMNS])
        click.echo()


def _preview(found: SearchResult, query: str) -> list[str]:
    """The passage's first line, and those that hold most of the query's words."""
    from codemate.retrieval.chunking.terms import text_terms

    asked = set(text_terms(query))
    lines = dict(enumerate(found.passage.text.split("\n"), found.passage.start_line))
    shared = {n: len(asked & set(text_terms(line))) for n, line in lines.items() if line}
    best = sorted(shared, key=lambda n: (n != found.passage.start_line, -shared[n]))
    return [f"{number:>6}| {lines[number]}" for number in sorted(best[:_PREVIEW_LINES])]


def _reasons(found: SearchResult) -> list[str]:
    from codemate.retrieval.ranking.ranker import describe_signal

    parts = sorted(found.reasons.items(), key=lambda reason: -reason[1])
    return [
        f"  {part:+6.2f}  {name:<15} {describe_signal(name)}"
        for name, part in parts
        if abs(part) >= 0.005
    ]
