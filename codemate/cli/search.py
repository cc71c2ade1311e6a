"""`codemate search` and `codemate index`."""

import json

import click

from codemate.cli.place import folder_option, open_place
from codemate.retrieval.index import Index


@click.command()
@folder_option
@click.argument("query")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def search(query: str, *, as_json: bool) -> None:
    """Print the passages that best match QUERY."""
    found = Index(*open_place()).search(query)
    places = "\n".join(passage.location for passage in found)
    click.echo(json.dumps([passage.to_json() for passage in found]) if as_json else places)
