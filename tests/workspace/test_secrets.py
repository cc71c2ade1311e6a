import json

import pytest

from codemate.workspace import placeholders
from codemate.workspace.placeholders import unmask
from codemate.workspace.secret_survey import learn_secrets
from codemate.workspace.secrets import (
    find_secret,
    holds_secrets,
    is_secrets_file,
    mask,
    mask_message,
    redact,
)
from tests.support.repos import write_files
from tests.support.secrets import KEY_BODY, PRIVATE_KEY, RANDOM, TOKEN, bare


@pytest.mark.parametrize(
    ("line", "secret"),
    [
        ("url = https://x-access-token:{}@github.com/a/b.git", TOKEN),
        ("url = https://{}@git.example.com/a/b.git", RANDOM),
        ("extraheader = AUTHORIZATION: basic {}", RANDOM + "=="),
        ("DATABASE_URL=postgres://app:{}@db/app", "Tr0ub4dor"),
        ("config/prod:3:DB_PASSWORD={}", "correcthorse"),
        ('export STRIPE_SECRET="{}"', "plum-Harbour7"),
        ("aws_secret_access_key = {}", f"{RANDOM}/K7+b"),
        ('      "password": "{}",', "Xk9#mP2vL"),
        (r"{{\"client_secret\": \"{}\"}}", RANDOM),
        ("  password: {}", "hunter2hunter2"),
        ("const apiKey: string = '{}';", "4f9a1c7e0b3d58a26e91f0c4"),
        ("SECRET_KEY = '{}'", "django-insecure-9!x(2k$v@e7_m#1q&z4r+8w^b0"),
        ("<password>{}</password>", "Winter2024!"),
        ("Server=db;User Id=sa;Password={};Encrypt=true", "Winter2024!"),
        ("//registry.example.com/:_authToken={}", RANDOM),
        ("mysql --password={} shop", "Winter2024"),
        ("    client-key-data: {}", RANDOM * 3),
        (r'"log": "first\n{}"', "sk-proj-" + RANDOM),
        ('<add key="ApiKey" value="{}" />', RANDOM),
        ('<property name="password" value="{}"/>', "Winter2024!"),
        ("- name: DB_PASSWORD\n  value: {}", "Winter2024!"),
        ('{{"name": "API_TOKEN", "value": "{}"}}', RANDOM),
        ("define('DB_PASSWORD', '{}');", RANDOM),
        ('os.getenv("API_KEY", "{}")', RANDOM),
        ("ENV API_TOKEN {}", RANDOM),
        ("deploy --token {} --now", RANDOM),
        ("CREATE USER app WITH PASSWORD '{}';", RANDOM),
        ('DEEPSEEK_KEY = "{}"', RANDOM),
        ("const apiKey = `{}`;", RANDOM),
        ('let token: &str = "{}";', RANDOM),
        ("curl -s -u admin:{} localhost", "Winter2024"),
        ("mysql -u root -p{} shop", "Winter2024"),
        ("postgres://app:{}@db/app", "p@ssW1nter"),
        ("key: {}", "sk-" + "a1" * 12),
        ("id {}", "AKIA" + "Q7RZ" * 4),
        ("Cookie: s={}", f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}"),
    ],
)
def test_a_credential_is_masked_and_the_rest_of_its_line_stays(line, secret):
    assert redact(line.format(secret)) == line.format("[redacted]")
    masked = mask(line.format(secret))
    assert (bare(masked), unmask(masked)) == (line.format("[redacted]"), line.format(secret))
    assert mask(masked) == masked


@pytest.mark.parametrize(
    "code",
    [
        'password = request.form["password"]',
        "token = self.get_token(user2)",
        'SECRET_KEY = os.environ["SECRET_KEY"]',
        'SECRET_KEY="dev"',
        "DB_PASSWORD=${DB_PASSWORD}\nAPI_TOKEN=<your token>\nSECRET=changeme",
        "password: ${{ secrets.DB_PASSWORD }}",
        "PASSWORD_FILE=/run/secrets/db1\nPWD=/home/me2/shop",
        'url = "postgres://user:password@localhost:5432/db"',
        'url = f"https://{user}:{password}@{host}"',
        'OPENAI_API_KEY = "sk-xxxxxxxxxxxxxxxxxxxxxxxx"',
        '<div class="sk-fading-circle-wrapper-12">',
        "from huggingface_hub import hf_hub_download_with_Retry",
        'HEADER = "-----BEGIN RSA PRIVATE KEY-----"\nreturn load_pem_private_key(data)',
        '"integrity": "sha512-' + RANDOM * 2 + '=="',
        "commit 4f9a1c7e0b3d58a26e91f0c44f9a1c7e0b3d58a2",
        'cache_key = "user:4f9a1c7e0b3d58a26e91f0c4"',
        '"password": "pbkdf2_sha256$600000$' + RANDOM + '"',
        f'PUBLIC_KEY = "{RANDOM}"\nkey = "{RANDOM}"\nprimary key {RANDOM}',
        'fields = ("password", "password2")\nthe token sha256Base64Encoder2',
        "- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef: db1",
        "docker run mysql -p3306:3306\ncurl -u user:password host",
        "max_token: 100000\nbypass = level2_check",
    ],
)
def test_code_that_only_looks_secret_stays(code):
    assert mask(code) == code


@pytest.mark.parametrize(
    ("path", "line", "secret"),
    [
        ("app.yml", "db:\n  password: {}\n", "Plover_2024"),
        ("", "  password: {}", "Plover_2024"),
        ("app.ini", "password = {}", "Wren.Tower5"),
        ("", "password = {}", "Wren.Tower5"),
        ("app.ini", "password = {} ; the old one", "wren.tower"),
        ("settings.py", 'DB_PASSWORD = "{}"', "marmalade-otter-lamp"),
        ("app.ts", "const apiToken = '{}';", "marmalade-otter-lamp"),
        ("wp-config.php", "define('DB_PASSWORD', '{}');", "marmalade"),
        ("settings.py", 'os.getenv("DB_PASSWORD", "{}")', "wren_tower"),
        ("", "JWT_KEY={}", "correcthorsebattery"),
        (".env", "STRIPE={}", RANDOM),
        ("tests/apps/.env", "DB_PASS={}\r\n", "sunshine"),
        ("app.properties", "spring.datasource.password={}", "a(b)&c;d<e"),
        ("app.toml", 'passphrase = "{}"', "correct horse battery staple"),
        ("app.yaml", "password: >-\n  {}\nport: 1", "wren_tower"),
        ("app.yaml", "db: {{user: app, password: {}, port: 1}}", "wren_tower"),
        ("app.yaml", "password: ${{DB_PASSWORD:-{}}}", "wren_tower"),
        ("app.yaml", "  password: {} # 密码", "123456"),
        ("compose.yml", "  - MYSQL_PWD={}", "PLOVER_2024"),
        ("app.json", '{{"dbPassword": "{}"}}', r"wren\"tower"),
        ("app.ini", "数据库密码 = {}", "wren.tower"),
        ("app.ini", "password = {}", "Wren Tower"),
        ("app.toml", 'password = """{}"""', "wren_tower"),
        ("a.xml", '<entry name="password"><![CDATA[{}]]></entry>', "wren_tower"),
        ("run.sh", "PGPASSWORD={} psql -h db", "wren_tower"),
        (".netrc", "machine a login b password {}", "wren_tower"),
        (".pgpass", "db:5432:app:me:{}", "wren_tower"),
        (".env", "DB_PASSWORD_REPLICA={}\nAPP_NAME=marmalade-shop", "wren_tower"),
        ("a.rs", 'const PASSWORD: &str = "{}";', "wren_tower"),
        ("a.js", 'process.env.DB_PASSWORD || "{}"', "wren_tower"),
        ("A.java", 'source.setPassword("{}");', "wren_tower"),
        ("compose.yml", "MYSQL_ROOT_PASSWORD: {}", "root"),
        ("redis.conf", "requirepass {}", "wrentower"),
        ("Dockerfile", "ENV DB_PASSWORD {}", "wrentower"),
        ("pom.xml", "<password>{}</password>", "wrentower"),
        ("app.yml", "密钥: {}", "Plover_2024"),
        ("app.ini", "密码＝{}", "Plover_2024"),
        ("app.yml", "パスワード：\u3000{}", "Plover_2024"),
        ("app.yml", "APIキー: {}", "Plover_2024"),
        ("a.sql", "CREATE ROLE a WITH PASSWORD '{}';", "wrentower"),
        ("wifi.h", '#define WIFI_PASSWORD "{}"', "Plover_2024"),
        ("app.yml", "dsn: root:{}@tcp(db:3306)/shop", "Plover_2024"),
        ("app.yml", "password: {}", "Übermut7"),
        ("app.yml", "smtppass: {}", "Plover_2024"),
        ("a.sql", "CREATE USER a IDENTIFIED BY '{}';", "wrentower"),
        ("app.yml", "password_db: {}", "sunshine"),
        ("app.yml", "password_for_reporting: {}", "Wren.Tower5"),
        ("app.json", '{{"passwordReplica": "{}"}}', "wren_tower"),
        ("settings.py", 'API_KEY_STRIPE = "{}"', RANDOM),
        ("app.properties", "app.secret.billing={}", "Plover_2024"),
        ("app.yml", "a:\n  passwords:\n    min_length: 1024\n    db: {}\n  b: other", "sunshine"),
        ("app.yml", "passwords:\n- {}\nusers:\n- alice", "wren_tower"),
        ("app.yml", "credentials:\n  user: Admin_2024\n  stripe: '{}'", "Xk9#mP2vL"),
        ("app.json", '{{"passwords": {{\n  "db": "{}"\n}}, "a": "other"}}', "wren_tower"),
        ("app.toml", '[passwords]\nalice = "{}"\n\n[users]\nalice = "admin1"', "wren_tower"),
        ("settings.py", 'PASSWORDS = {{"db": "{}", "mail": mail_2024}}', "Plover_2024"),
        ("", "passwords:\n  db: {}", "Plover_2024"),
        ("app.yml", "password: {}", "PLOVER_TOWER"),
        ("app/build.gradle", "  storePassword '{}'\n  keyAlias 'upload'", "wren_tower"),
        ("app/build.gradle", '  keyPassword "{}"', "wrentower"),
        ("app.yml", "password: {}", "春眠不觉晓"),
        ("app.ini", "パスワード = {}", "さくらさくら"),
        ("settings.py", 'DB_PASSWORD = "{}"', "床前明月光"),
        ("run.sh", "redis-cli -h db -a {} ping", "wrentower"),
        ("", "sshpass -p '{}' ssh -p 2222 db", "wren tower"),
        ("README.md", "mongosh -u app \\\n  -p {} shop", "Plover_2024"),
        ("Makefile", "sqlcmd -U sa -P {}", "Xk9#mP2vL"),
        ("", "docker login -u me -p {}", "wren_tower"),
        ("compose.yml", "command: redis-server --requirepass {}", "wrentower"),
        ("app.yml", "password_sentry: {}", "sunshine"),
        ("form.yml", "password:\n  type: string\n  default: {}", "Plover_2024"),
        ("app.yml", "passwords:\n  # old\n\n  user: {} # x\nnext: value1", "wren_tower"),
        ("app.yml", "secrets:\n  db: {}\n  tls: shop-tls-secret", "marmalade-otter-lamp"),
        ("app.yml", "password: {}", "我的密码123"),
        ("build.gradle", "release {{ storePassword '{}' }} // x", "wrentower"),
        ("a.sh", "mysqldump -u root -p{} shop", "wrentower"),
        ("a.sh", "curl -s -u 'admin:{}' localhost", "wrentower"),
        ("a.sh", "keytool -list -storepass {} -v", "wrentower"),
        ("a.sh", "openssl rsa -passin pass:{}", "wrentower"),
    ],
)
def test_a_secret_is_known_by_where_it_stands(path, line, secret):
    masked = mask(line.format(secret), path)
    assert (bare(masked), unmask(masked)) == (line.format("[redacted]"), line.format(secret))


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", "password = wren.tower5\nconnect(password=db_password2)"),
        ("a.py", 'RESET_PASSWORD = "reset-password"\nprint("password: " + name + "!")'),
        ("a.js", 'type = hidden ? "password" : "search"'),
        ("a.rb", 'get "/login/reset_password" => "login#reset_password"'),
        ("a.py", 'getpass("Passphrase")\nsign(salt="django.core.signing")'),
        ("a.py", 'CONTEXT_KEY = "block_context"\ntoken = "punctuation"'),
        ("compose.yml", "- DB_PASSWORD=${DB_PASSWORD:?Variable not set}"),
        ("main.tf", "password = var.db_password"),
        ("ci.yml", "id-token: write\npassword: ${{ secrets.A }}\nexistingSecret: shop-db"),
        ("a.yml", "password: !vault |\npassword: *db\npassword:\n  min: 12\n# password for the db"),
        ("package.json", '"registry-auth-token": "^5.0.1-beta2"'),
        ("locales/de.yml", "password: Kennwort"),
        ("src/en.json", '{"password": "Password", "confirmPassword": "Confirmation"}'),
        ("form.js", 'password: "请输入密码，长度为6-20位",'),
        ("package.json", '"reset-password": "tsx reset.ts",\n"@acme/auth": "workspace:^1.0.0"'),
        ("a.yml", "password_file: Db_2024.txt\npassword_policy: Strict_2024\npassive: Mode_2024"),
        ("a.yml", "password_encoder: argon2id\npassword_login: allowed\ntoken_sign: RS256"),
        (
            "compose.yml",
            "secrets:\n  - db-password\n  - tls_cert2\nsecrets:\n  a:\n    file: A_1.txt",
        ),
        ("a.yml", "password: DB_PASSWORD\npassword: REPLACE_ME\npassword: 请输入密码"),
        ("form.js", 'errors = {password: "两次不一致"}'),
        ("a.md", "Rack::Auth::AbstractRequest#scheme2 is gone. Use --password with care."),
        ("a.sh", "docker run --name mongo -p 27017:27017 mongo; mkdir -p cache; ls -a shop"),
        ("a.php", '$options[CURLOPT_USERPWD] = "$value[0]:$value[1]";'),
        ("a.json", '"valueFrom": "arn:aws:secretsmanager:eu:1:secret:shop/db_password"'),
        (".env.example", "MAPS_API_KEY=maps-api-key\nAUTH_RATELIMIT=10/minute;1000/hour"),
        ("src/UserTest.java", 'user.setPassword("buzhidao");'),
        ("compose.yml", "  secrets:\n    - db\n  depends_on:\n    condition: service_healthy"),
        ("nginx.conf", "proxy_pass backend;"),
        ("User.php", "'password' => 'hashed',"),
        ("pod.json", '{"name": "DB_PASSWORD",\n "valueFrom": {}}'),
        ("routes.rb", 'post "/hooks/:id/:secret" => "hooks#receive"'),
        ("form.yml", "password:\n  type: string\n  needs: database_enabled"),
        ("dex.yml", "staticPasswords:\n- username: alice"),
        ("intl/countries.json", '{"PW": "Palau"}'),
        (".env.dist", "JWT_SECRET_KEY=%kernel.project_dir%/config/jwt/private.pem"),
        ("report.py", r'PASS = "\033[92m"'),
        ("User.php", "'password' => 'required|min:8',"),
        ("", "password: SecretStr\npassword = form.password1"),
    ],
)
def test_names_and_references_stay(path, text):
    assert mask(text, path) == text


@pytest.mark.parametrize("name", ["sk-fading-circle-2-spinner-large", "sk-cube-grid-3d-item9-wide"])
def test_a_css_class_is_no_key(name):
    assert (redact(name), find_secret(name)) == (name, None)


def test_a_masked_value_is_masked_wherever_it_turns_up_and_a_plain_word_only_alone():
    first, second = mask("password: Plover_2024\npassword: sunshine", "a.yml").split()[1::2]
    assert first != second
    assert mask("login('Plover_2024', sunshine)", "a.py") == f"login('{first}', sunshine)"
    assert mask("sunshine today\n sunshine\n") == f"sunshine today\n {second}\n"


def test_a_password_that_is_a_stock_word_or_also_a_name_is_masked_only_in_its_place():
    mask("user: petclinic\npassword: petclinic\ndb_password: postgres", "a.yml")
    assert mask("petclinic\npostgres\n") == "petclinic\npostgres\n"


def test_a_stand_in_password_is_left_where_it_is_a_part_of_a_path():
    mask("password: test123\nsecret: Plover_2024", "a.yml")
    text = "https://a.org/embed/test123?x=1 /tmp/test123/a admin/{0} redis://:{0}@db /hook/a/{1}"
    shown = mask(text.format("test123", "Plover_2024"), "a_test.go")
    assert bare(shown) == text.format("[redacted]", "[redacted]")


def test_a_password_of_mere_words_takes_no_name_out_of_the_code(tmp_path):
    root = tmp_path / "spring-boot-shop"
    write_files(root, {"A.YML": "password: spring-boot-shop\nsecret: marmalade-otter\n"})
    learn_secrets(root)
    text = "spring-boot-shop, marmalade-otter-api, {}"
    assert bare(mask(text.format("marmalade-otter"), "a.md")) == text.format("[redacted]")


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("elasticsearch", {"compose.yml": "services:\n  elasticsearch:\n    init: true\n"}),
        ("elasticsearch", {".env.local": "ELASTICSEARCH_PORT=9200\n"}),
        ("shop_reporting", {"deep/db.yml": "database: shop_reporting\n"}),
        ("web2print", {"pyproject.toml": 'name = "web2print"\n'}),
        ("postgres", {}),
        ("redis", {}),
    ],
)
def test_a_password_that_names_something_else_is_masked_only_in_its_place(
    tmp_path, monkeypatch, name, files
):
    monkeypatch.setenv("DB_PASSWORD", name)
    write_files(tmp_path, {"app.yml": f"password: {name}\n", **files})
    learn_secrets(tmp_path)
    code = f"import {name}\nconnect('{name}')\n{name}\n"
    assert mask(code, "a.py") == mask(code) == redact(code) == code
    assert name not in mask(f"password: {name}", "app.yml") + mask(f"app.yml:password: {name}")


def test_a_placeholder_outlasts_a_restart_and_differs_between_users(monkeypatch, tmp_path):
    first = mask("password: 123456", "a.yml")
    placeholders._key.cache_clear()
    monkeypatch.setattr(placeholders, "table", placeholders.SecretTable())
    assert unmask(first) == first == mask("password: 123456", "a.yml")
    monkeypatch.setenv("CODEMATE_HOME", str(tmp_path))
    assert mask("password: 123456", "a.yml") != first


@pytest.mark.parametrize(
    ("typed", "sent"),
    [
        ("the password is Plover_2024, why 401?", "the password is [redacted], why 401?"),
        ("数据库密码是Plover_2024，连不上", "数据库密码是[redacted]，连不上"),
        ("the password is hashed with argon2id", "the password is hashed with argon2id"),
        ("rename token to access_token_v2", "rename token to access_token_v2"),
        ("why is token: parse_header2 undefined", "why is token: parse_header2 undefined"),
    ],
)
def test_a_password_that_the_user_states_is_masked(typed, sent):
    assert bare(mask_message(typed)) == sent


def test_a_made_up_password_stays_only_in_tests():
    line = 'login(password="Winter2024!")'
    assert (mask(line, "tests/test_login.py"), "Winter" in mask(line, "login.py")) == (line, False)


@pytest.mark.parametrize(
    "shown",
    [
        PRIVATE_KEY,
        json.dumps({"pem": PRIVATE_KEY}),
        "".join(f"deploy:{n}:{line}\n" for n, line in enumerate(PRIVATE_KEY.split("\n"))),
        "".join(f'    "{line}\\n" +\n' for line in PRIVATE_KEY.split("\n")),
        PRIVATE_KEY.replace("KEY-----\n", "KEY-----\nProc-Type: 4,ENCRYPTED\n\n", 1),
        PRIVATE_KEY.partition("\n")[2],
        PRIVATE_KEY.partition("-----END")[0],
        PRIVATE_KEY.replace("\n", " "),
    ],
)
def test_a_private_key_is_masked_in_any_wrapping_and_lines_keep_their_numbers(shown):
    masked = mask(f"before\n{shown}\nafter = 1")
    assert not any(line in masked for line in KEY_BODY)
    assert (masked.count("\n"), masked[-9:]) == (shown.count("\n") + 2, "after = 1")


def test_a_variable_is_masked_unless_it_is_a_plain_word(monkeypatch):
    monkeypatch.setenv("POSTGRES_PASSWORD", "postgres")
    monkeypatch.setenv("MAIL_PASSWORD", "plum harbour 7")
    assert bare(mask("postgres, plum harbour 7")) == "postgres, [redacted]"


@pytest.mark.parametrize(
    "piece", ["eyJ", "sk-", "://a", "token=", "key ", "-----BEGIN PRIVATE KEY-----"]
)
def test_a_repeated_opening_is_searched_to_its_end(piece):
    text = f"{piece * 20_000}\n{TOKEN}"
    assert find_secret(text) and TOKEN not in mask(text)


@pytest.mark.parametrize(
    ("name", "is_secret"),
    [
        *((name, True) for name in (".env-prod", "a\\.env", "terraform.tfstate.backup", ".env~")),
        *((name, False) for name in (".env-example", "id_rsa.pub", ".environment.py", "keys.py")),
    ],
)
def test_secrets_files_by_name(name, is_secret):
    assert is_secrets_file(name) == is_secret


@pytest.mark.parametrize(
    ("content", "is_secret"),
    [
        (PRIVATE_KEY, True),
        (json.dumps({"type": "service_account", "private_key": PRIVATE_KEY}), True),
        ('{"version": 4, "terraform_version": "1.9.0", "lineage": "a"}', True),
        (PRIVATE_KEY.replace("RSA PRIVATE KEY", "CERTIFICATE"), False),
        (f'KEY = """{PRIVATE_KEY}"""', False),
    ],
)
def test_secrets_files_by_content(tmp_path, content, is_secret):
    (tmp_path / "notes").write_text(content)
    assert holds_secrets(tmp_path / "notes") == is_secret


@pytest.mark.parametrize("secret", ["Heronwick", "shop_dev", "19880412", "wren.tower"])
def test_a_plain_password_is_masked_where_a_command_prints_its_line(tmp_path, secret):
    write_files(tmp_path, {"app.yml": f"db:\n  password: {secret}\n"})
    learn_secrets(tmp_path)
    printed = "  password: {0}\n./app.yml:2:  password: {0}\n"
    assert bare(mask(printed.format(secret))) == printed.format("[redacted]")


@pytest.mark.parametrize(
    "typed",
    ["the api key is {}, why 401?", "my key is {}", "密钥是{}", "用这个key：{}", "APIキーは{}です"],
)
def test_a_pasted_key_needs_no_known_prefix(typed):
    key = "9f8e7d6c5b4a39281706f5e4d3c2b1a0.AbCdEf1234GhIjKl"
    assert bare(mask_message(typed.format(key))) == typed.format("[redacted]")
