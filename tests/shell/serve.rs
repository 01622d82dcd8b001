//! `tenon --serve` with TLS. What it answers is tested from PySpark, in `python/tests`.

use std::io::{BufRead, BufReader};

use crate::support::Folder;

const LISTEN: [&str; 5] = ["--serve", "0", "--until-eof", "--listen", "127.0.0.1"];
const IDENTITY: [&str; 4] = ["--tls-cert", "cert.pem", "--tls-key", "key.pem"];

fn folder_with_certificate() -> Folder {
    let folder = Folder::new();
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_string()]).unwrap();
    folder.write("cert.pem", made.cert.pem());
    folder.write("key.pem", made.signing_key.serialize_pem());
    folder
}

#[test]
fn an_address_is_served_with_tls_and_the_token() {
    let folder = folder_with_certificate();
    let mut server = folder
        .command(&[&LISTEN[..], &IDENTITY].concat())
        .spawn()
        .unwrap();
    let mut url = String::new();
    BufReader::new(server.stdout.take().unwrap())
        .read_line(&mut url)
        .unwrap();
    let answer = |url: &str| {
        let arguments = [
            "--remote",
            url,
            "--format",
            "spark-sql",
            "-e",
            "SELECT 6 * 7",
        ];
        let mut client = folder.command(&arguments);
        let output = client.env("SSL_CERT_FILE", "cert.pem").output().unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    let url = url.trim();
    assert_eq!(answer(url), "42\n");
    assert_eq!(answer(&format!("{url}0")), "");
    // Waiting closes its standard input.
    assert!(server.wait().unwrap().success());
}

#[test]
fn an_address_needs_a_usable_certificate() {
    let folder = folder_with_certificate();
    let without = folder.run(&LISTEN);
    assert_eq!(without.status, 2);
    assert!(without.err.contains("--tls-cert"), "{}", without.err);

    folder.write("key.pem", "hush-hush");
    let broken = folder.run(&[&LISTEN[..], &IDENTITY].concat());
    assert_eq!((broken.status, broken.out.as_str()), (1, ""));
    assert!(
        broken.err.contains("PEM") && !broken.err.contains("hush"),
        "{}",
        broken.err
    );
}
