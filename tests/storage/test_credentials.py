"""Signing in, keeping secrets, and files on the web."""

import functools
import ssl
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pyarrow as pa
import pytest
import trustme
from servers import HOST, KEY_ID, PUBLIC_BUCKET, SECRET, serving

PREFIX = "spark.hadoop.fs.s3a"


@pytest.fixture
def url(folder):
    folder.put("a.csv", b"n\n1\n")
    return f"{folder.url}/a.csv"


def settings(proxy, secret=SECRET):
    values = {"endpoint": proxy.url, "access.key": KEY_ID, "secret.key": secret, "path.style.access": "true"}
    return [f"{PREFIX}.{name}={value}" for name, value in values.items()]


def stored_text(tenon):
    return "".join(path.read_text(errors="ignore") for path in tenon.folder.rglob("*") if path.is_file())


def test_settings_come_before_variables(tenon, proxy, url):
    tenon.variables["AWS_SECRET_ACCESS_KEY"] = "wrong"
    flags = [word for setting in settings(proxy) for word in ("--conf", setting)]
    assert tenon.rows(f"FROM '{url}'", *flags) == [(1,)]
    # What was read with the old key must not be shown with the new one.
    assert "403" in tenon.error(f"FROM '{url}'; SET {PREFIX}.bucket.lake.secret.key=wrong; FROM '{url}'", *flags)


def test_a_profile(tenon, proxy, url):
    (tenon.folder / ".aws").mkdir()
    (tenon.folder / ".aws/config").write_text(f"[profile work]\nendpoint_url = {proxy.url}\n")
    keys = f"[work]\naws_access_key_id = {KEY_ID}\naws_secret_access_key = {SECRET}\n"
    (tenon.folder / ".aws/credentials").write_text(keys)
    tenon.variables = {"AWS_PROFILE": "work", "AWS_ENDPOINT_URL": proxy.url}
    assert tenon.rows(f"FROM '{url}'") == [(1,)]


def test_without_keys_requests_are_unsigned(tenon, folder, proxy, url):
    folder.client.put_object(Bucket=PUBLIC_BUCKET, Key="a.csv", Body=b"n\n2\n")
    tenon.variables = {"AWS_ENDPOINT_URL": proxy.url}
    assert tenon.rows(f"FROM 's3://{PUBLIC_BUCKET}/a.csv'") == [(2,)]
    assert "Check the credentials" in tenon.error(f"FROM '{url}'")
    assert not any("authorization" in request.headers for request in proxy.requests)


@pytest.mark.parametrize("secret", [SECRET, "hunter3wrong"])
def test_no_key_is_shown_or_stored(tenon, proxy, url, secret):
    tenon.variables = {"AWS_ENDPOINT_URL": proxy.url}
    script = [f"SET {setting}" for setting in settings(proxy, secret)]
    script += ["SET", f"FROM '{url}'", f"EXPLAIN FROM '{url}'", f"FROM '{url}x'"]
    script += [f"CREATE TABLE t USING csv LOCATION '{url}'", "DESCRIBE EXTENDED t", "SHOW CREATE TABLE t"]
    script += [f"CREATE TABLE u USING csv OPTIONS (path '{url}', 'fs.s3a.secret.key' '{secret}')"]
    script += [f"FROM 's3a://{KEY_ID}:{secret}@lake/a.csv'"]
    _, output, messages = tenon.run(";\n".join(script), "--continue-on-error")
    assert ("SignatureDoesNotMatch" in messages) == (secret != SECRET)
    shown = output + messages + stored_text(tenon)
    assert "hunter" not in shown and KEY_ID not in shown


def test_a_signed_url_is_read_and_never_shown(tenon, folder, proxy):
    folder.put("a.parquet", pa.table({"n": range(100_000)}))
    signed = folder.signed("a.parquet", proxy)
    assert tenon.rows("SELECT max(n) FROM a", signed) == [(99_999,)]
    script = [f"SELECT DISTINCT _metadata.file_path FROM parquet.`{signed}`", f"EXPLAIN FROM '{signed}'"]
    script += [f"CREATE TEMP VIEW v FROM '{signed}'", "DESCRIBE EXTENDED v", "SHOW CREATE TABLE v"]
    script += [f"SELECT missing FROM '{signed}'", f"FROM '{signed}0'", f"COPY (SELECT 1) TO '{signed}'"]
    script += [f"CREATE VIEW w AS FROM '{signed}'", f"CREATE VIEW x FROM '{signed}'"]
    script += [f"CREATE TABLE t USING parquet LOCATION '{signed}'", f"SET link={signed}"]
    script += [f"CREATE FUNCTION f() RETURNS BIGINT RETURN SELECT max(n) FROM '{signed}'"]
    script += [f"DIAGNOSE SELECT count(*) FROM '{signed}' a JOIN '{signed}' b USING (n)"]
    _, output, messages = tenon.run(";\n".join(script), "--continue-on-error")
    assert signed.split("?")[0] in output and "403" in messages
    shown = output + messages + stored_text(tenon)
    assert signed.split("Signature=")[1] not in shown and KEY_ID not in shown


def test_an_ordinary_url_can_be_stored(tenon):
    link = "https://shop.invalid/?key=7&author=somebody&design=striped-blue"
    assert tenon.rows(f"CREATE VIEW v AS SELECT '{link}' AS link; FROM v") == [(link,)]


def test_https_on_a_server_without_ranges(tenon):
    (tenon.folder / "a b.csv").write_text("n\n1\n2\n")
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tenon.folder / "ca.pem")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(HOST).configure_cert(context)
    server = ThreadingHTTPServer((HOST, 0), functools.partial(SimpleHTTPRequestHandler, directory=tenon.folder))
    server.socket = context.wrap_socket(server.socket, server_side=True)
    origin = f"https://{HOST}:{server.server_port}"
    with serving(server):
        assert "certificate" in tenon.error(f"FROM '{origin}/a%20b.csv'")
        tenon.variables["SSL_CERT_FILE"] = str(tenon.folder / "ca.pem")
        assert tenon.rows(f"FROM '{origin}/a%20b.csv'") == [(1,), (2,)]
        assert "PATH_NOT_FOUND" in tenon.error(f"FROM '{origin}/c.csv'")
        assert "cannot be listed" in tenon.error(f"FROM '{origin}/*.csv'")
        assert "writing to a web server" in tenon.error(f"COPY (SELECT 1) TO '{origin}/c.csv'")
