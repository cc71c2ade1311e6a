import pytest

from codemate.memory.language.inference import infer_scope
from codemate.memory.language.relation import relate
from codemate.memory.learning.triggers import find_request
from codemate.memory.rules.file import RulesFile
from codemate.workspace.secrets import find_secret, find_stated_secret


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("store times in UTC", "show times in JST"),
        ("日時はUTCで保存する", "日時はJSTで表示する"),
        ("上游超时 5 秒", "下游超时 10 秒"),
        ("金额向上取整", "金额向下取整"),
        ("don't add comments", "keep the comments"),
        ("use double quotes for strings", "use single quotes for chars"),
        ("the config format is TOML", "the output format is JSON"),
        ("max file length 300 lines", "max line length 100"),
        ("avoid for loops", "avoid while loops"),
        ("use PUT for updates", "use GET for updates"),
        ("sync data to S3", "sync data from S3"),
        ("コメントは追加しない", "コメントは残す"),
        ("admins can delete users", "only admins can delete users"),
        ("用户可以删除评论", "用户必须删除评论"),
        ("docstrings on all functions", "docstrings on some functions"),
        ("the env var is API_URL", "the env var is api_url"),
        ("we test against MySQL", "we test against PostgreSQL"),
        ("we use Postgres", "we use SQLite"),
        ("we use ruff", "we use black"),
        ("we use pip", "we use conda"),
        ("we use json", "we use yaml"),
        ("I use vim", "I use vscode"),
        ("I use bash", "we use zsh"),
        ("we test against Node 18", "we test against Node 20"),
        ("the app targets iOS", "the app targets Android"),
        ("the app is available in English", "the app is available in French"),
        ("Ticket 101 is blocked", "Ticket 102 is blocked"),
        ("port 80 is open", "port 443 is open"),
        ("convert JSON to YAML", "convert YAML to JSON"),
        ("use tabs", "use spaces, but only in YAML"),
        ("billing uses Stripe", "billing now uses Redis"),
        ("Domain layer must not import from infra", "Infra layer may import from domain"),
        ("Import subpaths only (never root).", "Run from the repo root:"),
        ("use print", "don't use print in library code"),
        ("use semicolons in SQL", "no semicolons"),
        ("use pnpm", "use npm, legacy projects"),
        ("I review PRs", "you review PRs"),
        ("this function is called first", "this function is called twice"),
        ("不同环境用不同配置", "同环境用同配置"),
        ("I use vim", "I used to use vim"),
        ("我们用 Redis", "我们用过 Redis"),
        ("コメントをふやす", "コメントをへらす"),
    ],
)
def test_a_small_word_that_changes_the_meaning_keeps_both(old, new):
    assert {relate(old, new), relate(new, old)} <= {"distinct", "unsure"}


@pytest.mark.parametrize("new", ["コメントは書くな", "コメントは書かん", "コメントは書くなよ。"])
def test_a_plain_japanese_negative_is_not_swallowed_as_a_duplicate(new):
    assert relate("コメントを書く", new) != "duplicate"


@pytest.mark.parametrize(
    ("message", "is_request"),
    [
        ("Write a parser for this format. Always return a list.", False),
        ("Always getting a 500 here", False),
        ("moving forward with option B, implement it", False),
        ("Remember the function you wrote earlier, add a test for it", False),
        ("don't forget the tests", False),
        ("Don't forget to update the changelog", False),
        ("always show hidden files with ls", False),
        ("Fix the retry loop. Never retry on 401", False),
        ("remember to update the readme when you're done with this", False),
        ("make a note in the PR description that this needs a migration", False),
        ("ok. in the future I'd like to add billing. is sqlite still the right choice?", False),
        ("can you write this down for future purposes? not urgent", False),
        (
            "I hope the bot can spot my authors and remember them for me. How should we do that?",
            False,
        ),
        ("just so you know for next time, the docs site builds from the `www` folder", True),
        ("毎回エラーになるので直して", False),
        ("keep it", False),
        ("Looks good. Keep it.", False),
        ("The old function is still used, keep it", False),
        ("好的，记住了", False),
        ("the cursor is not moving forward", False),
        ("pagination breaks when going forward", False),
        ("Never got that error again", False),
        ("这个循环有问题，永远不会退出", False),
        ("次から次へとエラーが出る", False),
        ("这个先不管，以后我自己改", False),
        ("We deploy on Fridays. Keep that in mind.", True),
        ("请记住用箭头函数", True),
        ("请记住数据库是MySQL", True),
        ("记住不要用var", True),
        ("タブを使うのを覚えておいて", True),
        ("Fix the build. Never push to main again", True),
        ("From now on we'll use pnpm", True),
        ("以后回答尽可能简短", True),
        ("以后解释代码的时候告诉我为什么", True),
        ("记住我们的登录功能用的是 OAuth", True),
        ("これからは pnpm を使います", True),
    ],
)
def test_a_lasting_request_is_told_from_the_task_in_hand(message, is_request):
    assert (find_request(message) is not None) == is_request


@pytest.mark.parametrize(
    ("text", "scope"),
    [
        ("all queries must filter by org id", "project"),
        ("use the shared logger", "project"),
        ("Reply to webhook calls within 3 seconds or Slack retries", "project"),
        ("Never call Stripe directly from views", "project"),
        ("消費税の端数は切り捨て", "project"),
        ("不要升级 React", "project"),
        ("the comments table is partitioned by month", "project"),
        ("answers are stored in Redis", "project"),
        ("you must run migrations before seeding", "project"),
        ("my staging server is 10.0.0.5", "project"),
        ("我的数据库叫 shop_dev", "project"),
        ("我负责的支付模块在 src/pay", "project"),
        ("共通のロガーを使うこと", "project"),
        ("comments must be in English", "global"),
    ],
)
def test_a_rule_that_is_not_about_personal_style_stays_in_its_project(text, scope):
    assert infer_scope(text) == scope


@pytest.mark.parametrize(
    ("text", "is_secret"),
    [
        ("the admin password is swordfish", True),
        ("the password was changed to Abc12345", True),
        ("Abc12345 is the db password", True),
        ("login with admin / Passw0rd!", True),
        ("DB_PASS=s3cr3tpw", True),
        ("use mysql -u root -pS3cret99", True),
        ("redis://:s3cretpw@localhost:6379", True),
        ("Authorization: Basic YWRtaW46aHVudGVyMg==", True),
        ("密码改成了 Ａbc１２３４５", True),
        ("パスワードは「さくら2024」", True),
        ("the password is required", False),
        ("the password is stored in Vault", False),
        ("the password is case-sensitive", False),
        ("the login service is at localhost:8080", False),
        ("the second_pass is slow", False),
        ("主キーは order_id_2024", False),
    ],
)
def test_a_credential_is_told_from_talk_about_one(text, is_secret):
    assert bool(find_secret(text) or find_stated_secret(text)) == is_secret


def test_rules_are_read_across_wrapped_lines_and_under_their_headings():
    text = (
        "- In legacy code,\n  use spaces. Keep it short.\nuse pnpm\n```\nuse npm\n```\n"
        "## Don'ts\n- Use tabs\n- Never use eval\n## Do\n- 注释用中文。提交用英文"
    )
    assert list(RulesFile("AGENTS.md", tuple(enumerate(text.split("\n"), 1))).sentences()) == [
        ("In legacy code, use spaces.", 1),
        ("Keep it short.", 2),
        ("use pnpm", 3),
        ("Don't: Use tabs", 8),
        ("Never use eval", 9),
        ("注释用中文", 11),
        ("提交用英文", 11),
    ]
    assert relate("use tabs", "Don't: Use tabs") == "conflict"
