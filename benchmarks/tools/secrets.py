"""Measures masking both ways in public repositories: passwords sent, and ordinary lines masked.

The passwords come from parsing each configuration file, which the masking itself never does.
"""

import argparse
import os
import re
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

import yaml

from benchmarks.repositories import add_clones_option, check_out
from codemate.workspace import placeholders
from codemate.workspace.project import open_project
from codemate.workspace.secret_survey import learn_secrets
from codemate.workspace.secrets import holds_secrets, is_secrets_file, mask
from codemate.workspace.text import decode, unify_line_ends
from codemate.workspace.tree import list_files

TUNING = (
    *("pallets/flask", "django/django", "expressjs/express", "gin-gonic/gin", "sinatra/sinatra"),
    *("docker/awesome-compose", "macrozheng/mall", "kubernetes/examples", "lobsters/lobsters"),
    *("spring-projects/spring-petclinic", "netbox-community/netbox-docker", "elunez/eladmin"),
    *("honojs/hono", "sqshq/piggymetrics"),
    *("encode/httpx", "guzzle/guzzle", "tokio-rs/axum", "phoenixframework/phoenix"),
    *("geerlingguy/ansible-for-devops", "fastapi/full-stack-fastapi-template"),
    *("xkcoding/spring-boot-demo", "yangzongzhuan/RuoYi-Vue", "jasontaylordev/CleanArchitecture"),
    *("deviantony/docker-elk", "go-chi/chi"),
    *("flipped-aurora/gin-vue-admin", "dockersamples/example-voting-app", "laradock/laradock"),
    *("cookiecutter/cookiecutter-django", "dotnet-architecture/eShopOnWeb", "rack/rack"),
    *("ityouknow/spring-boot-examples", "sahat/hackathon-starter", "YunaiV/SpringBoot-Labs"),
    *("gothinkster/django-realworld-example-app", "redmine/redmine"),
    *("miniflux/v2", "brocoders/nestjs-boilerplate"),
    *("macrozheng/mall-swarm", "healthchecks/healthchecks", "dyc87112/SpringBoot-Learning"),
    *("Haxxnet/Compose-Examples", "BookStackApp/BookStack"),
    *("sissbruecker/linkding", "jhipster/jhipster-sample-app", "gotify/server", "lenve/vhr"),
    *("wallabag/wallabag", "umami-software/umami", "ChristianLempa/boilerplates"),
    *("huginn/huginn", "eugenp/REST-With-Spring"),
)
HELD_OUT = (
    *("go-shiori/shiori", "koel/koel"),
    *("thedevs-network/kutt", "spring-petclinic/spring-petclinic-microservices"),
    *("rubygems/rubygems.org", "LemmyNet/lemmy", "hagopj13/node-express-boilerplate"),
)

_NAME = re.compile(r"(?i)(?:password|passwd|passphrase|(?<![a-z])(?:pass|pwd)|secret(?:.?key)?)$")
_NO_VALUE = re.compile(r"(?i)|true|false|null|yes|no|~|[<$%/].*|.*(?:\$\{|\{\{|<%).*", re.DOTALL)
_STOCK = re.compile(r"(?i)(?:root|admin|guest|postgres|test|secret|pass(?:word)?|change.?me)\d?")
_KEY = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+/=.-]{20,}")  # Such as a sample JWT.
_PAIR = re.compile(r"""^ *(?:export |- )?([\w.-]+) *[=:] *["']?(.*?)["']? *$""", re.MULTILINE)


def passwords(path: str, text: str) -> set[str]:
    """The values that a configuration file gives to names like "password" and "secret"."""
    pairs: list[tuple[str, str]] = []
    if re.search(r"(?i)locale|i18n|messages|lock", path) or not re.search("(?i)pass|secret", text):
        return set()
    with suppress(yaml.YAMLError, ElementTree.ParseError, RecursionError):
        if re.search(r"\.(?:ya?ml|json)$", path):
            pairs += _pairs(list(yaml.load_all(text, yaml.BaseLoader)))
        elif path.endswith(".xml"):
            for element in ElementTree.fromstring(text).iter():
                pairs += [(element.tag, (element.text or "").strip()), *_pairs(element.attrib)]
        elif re.search(r"\.(?:env|properties|ini|cfg|co?nf|toml)$|(?:^|/)\.env", path):
            pairs += _PAIR.findall(text)
    return {value for name, value in pairs if _NAME.search(name) and not _NO_VALUE.fullmatch(value)}


def _pairs(node: object) -> Iterator[tuple[str, str]]:
    if isinstance(node, dict):
        named = [(node.get("name"), node.get("value")), *node.items()]
        yield from ((k, v) for k, v in named if isinstance(k, str) and isinstance(v, str))
        node = list(node.values())
    for child in node if isinstance(node, list) else ():
        if isinstance(child, str):  # As in a Compose file's list of variables.
            yield from re.findall(r"^(\w+)=(.*)$", child)
        yield from _pairs(child)


def measure(folder: Path, *, show: bool) -> Counter[str]:
    counts: Counter[str] = Counter()
    placeholders.table = placeholders.SecretTable()
    began = time.process_time()
    learn_secrets(folder)
    counts["survey ms"] = round((time.process_time() - began) * 1000)
    for path in list_files(open_project(folder)):
        if (decoded := decode((folder / path).read_bytes())) is None:
            continue
        text, began = unify_line_ends(decoded.text), time.process_time_ns()
        shown = mask(text, path)
        counts["masking ns"] += time.process_time_ns() - began
        counts["characters"] += len(text)
        is_withheld = is_secrets_file(path) or holds_secrets(folder / path)
        wanted = passwords(path, text)
        sent = passwords(path, placeholders.PLACEHOLDER.sub("$masked", shown)) & wanted
        for value in wanted:
            kind = "stock" if _STOCK.fullmatch(value) else "passwords"
            counts.update([kind, *([f"{kind} sent"] if value in sent else [])])
            if show and value in sent and kind == "passwords":
                print(f"SENT {folder.name}/{path}: {value[:80]}")
        lines = [] if is_withheld else list(zip(text.split("\n"), shown.split("\n"), strict=True))
        counts["lines"] += len(lines)
        for real, masked in lines:
            if real != masked and not any(value in real for value in wanted):
                values = map(placeholders.unmask, placeholders.PLACEHOLDER.findall(masked))
                kind = "keys" if all(map(_KEY.fullmatch, values)) else "other lines masked"
                counts[kind] += 1
                if show and kind != "keys":
                    print(f"MASKED {folder.name}/{path}: {real.strip()[:140]}")
    return counts


def summary(name: str, counts: Counter[str]) -> str:
    rate = counts["other lines masked"] / counts["lines"] * 10_000
    return (
        f"{name}: {counts['passwords sent']} of {counts['passwords']} passwords sent, and "
        f"{counts['stock sent']} of {counts['stock']} stock ones; {counts['other lines masked']} "
        f"other lines of {counts['lines']:,} masked ({rate:.2f} in 10,000), "
        f"besides {counts['keys']} with a key; "
        f"{counts['characters'] / counts['masking ns'] * 1000:.1f} MB/s; "
        f"survey {counts['survey ms']} ms"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", nargs="*", metavar="OWNER/NAME")
    add_clones_option(parser)
    parser.add_argument("--held-out", action="store_true", help="those not used for the rules")
    parser.add_argument("--show", action="store_true", help="print each line that is counted")
    arguments = parser.parse_args()
    total: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["CODEMATE_HOME"] = os.path.join(scratch, "home")
        for repository in arguments.repositories or (HELD_OUT if arguments.held_out else TUNING):
            folder = Path(scratch, repository.partition("/")[2]).resolve()
            counts = measure(check_out(repository, folder, arguments.clones), show=arguments.show)
            print(summary(repository, counts), flush=True)
            total += counts
    print(summary("All", total))


if __name__ == "__main__":
    main()
