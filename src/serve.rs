//! `tenon --serve`.

use std::io::{self, Write};
use std::path::Path;

use tenon_compute::{Error, Result};
use tenon_engine::Session;
use tenon_render::output_error;
use tenon_server::{Server, Tls};

use crate::allocator;
use crate::flags::{self, Flags};

/// Prints the URL, and serves until the process is stopped.
pub fn run(port: u16, flags: &Flags) -> Result<()> {
    let settings = flags
        .settings()
        .map(|(key, value)| (key.to_string(), value.to_string()));
    let given = flags::default_token().filter(|token| !token.is_empty());
    let token = given.clone().unwrap_or_else(Server::random_token);
    allocator::tune(Session::with_settings(flags.settings())?.memory_limit());
    let mut server = Server::bind(port, tls(flags)?, token, settings.collect())?;
    // The user's own token is a secret, and clients find it where the server did.
    writeln!(io::stdout(), "{}", server.url(given.is_none())?).map_err(output_error)?;
    if flags.until_eof {
        server = server.keeping_sessions();
        std::thread::spawn(|| {
            // The pipe closes however the program that holds it ends, even by `kill -9`.
            _ = io::copy(&mut io::stdin(), &mut io::sink());
            std::process::exit(0);
        });
    }
    server.run()
}

/// What `--listen` asks for. The flags come all together or not at all.
fn tls(flags: &Flags) -> Result<Option<Tls>> {
    let (Some(address), Some(certificate), Some(key)) =
        (flags.listen, &flags.tls_cert, &flags.tls_key)
    else {
        return Ok(None);
    };
    let read = |path: &Path| {
        let unreadable =
            |cause| Error::new("CANNOT_SERVE", format!("The file cannot be read: {cause}."));
        std::fs::read(path).map_err(|cause| unreadable(cause).in_file(path, None))
    };
    Ok(Some(Tls {
        address,
        certificate: read(certificate)?,
        key: read(key)?,
    }))
}
