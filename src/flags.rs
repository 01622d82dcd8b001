//! The command line. `--help`, the completions and the man page all come from this one definition.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::net::IpAddr;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ColorChoice, CommandFactory, Parser, ValueHint};

use tenon_render::Format;

use crate::screen::printable_lines;
use crate::secrets::Secrets;

const EXAMPLES: &str = "\
Examples:
  tenon orders.csv customers.parquet
      Open a prompt, with the views orders and customers.
  tenon -e \"SELECT * FROM 'orders.csv' o LEFT ANTI JOIN 'customers.csv' c USING (customer_id)\"
      Print the orders that have no customer.
  tenon -f report.sql --hivevar year=2025 --param city=Oslo --format csv > report.csv
      Run a script that uses ${year} and :city, and save its result.
  tenon --remote sc://spark.example.com:15002 orders.csv
      Open a prompt on a Spark cluster, with the local file uploaded as the view orders.";

/// Long flags that spark-sql also takes with one dash. Left alone, `-hiveconf` would be read as
/// `-h`.
const SINGLE_DASH_FLAGS: [&str; 4] = ["-hiveconf", "-hivevar", "-define", "-database"];

type Assignment = (String, String);
type Properties = BTreeMap<String, String>;

/// Spark SQL without the JVM, built around joins.
///
/// With no SQL to run, tenon opens a prompt on a terminal, and otherwise reads a script from
/// standard input.
#[derive(Parser)]
#[command(name = "tenon", version, after_help = EXAMPLES)]
pub struct Flags {
    /// CSV, Parquet, JSON or Excel files, or folders of them. Each becomes a view of its name
    #[arg(value_name = "DATA", value_hint = ValueHint::AnyPath)]
    pub data: Vec<String>,
    /// Run this SQL, and leave
    #[arg(short = 'e', value_name = "SQL", allow_hyphen_values = true)]
    pub sql: Option<String>,
    /// Run this script, and leave
    #[arg(short = 'f', value_name = "FILE", conflicts_with = "sql", value_hint = ValueHint::FilePath)]
    pub script: Option<PathBuf>,
    /// Run this script first; may be repeated
    #[arg(short = 'i', value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub init: Vec<PathBuf>,
    /// Go on after an error. The exit status is still 1
    #[arg(long)]
    pub continue_on_error: bool,
    /// Run statements on this Spark Connect server, such as sc://host:15002. The default is
    /// $SPARK_REMOTE, and '' means here
    #[arg(long, value_name = "URL")]
    pub remote: Option<String>,
    /// Be a Spark Connect server for PySpark on this port of localhost, and print its URL. 0 picks
    /// a free port
    #[arg(long, value_name = "PORT", conflicts_with_all = ["data", "sql", "script", "init", "remote", "database", "parameters"])]
    pub serve: Option<u16>,
    /// Stop serving when standard input closes
    #[arg(long, requires = "serve")]
    pub until_eof: bool,
    /// Serve on this IP address, with TLS. Whoever has the token can read files and run code as you
    #[arg(long, value_name = "ADDRESS", requires_all = ["serve", "tls_cert", "tls_key"])]
    pub listen: Option<IpAddr>,
    /// The server's certificate chain, as PEM
    #[arg(long, value_name = "FILE", requires = "listen", value_hint = ValueHint::FilePath)]
    pub tls_cert: Option<PathBuf>,
    /// The private key of that certificate, as PEM
    #[arg(long, value_name = "FILE", requires = "listen", value_hint = ValueHint::FilePath)]
    pub tls_key: Option<PathBuf>,

    /// How results are printed
    #[arg(long, help_heading = "Output", default_value = "table", ignore_case = true,
        value_parser = PossibleValuesParser::new(Format::ALL.map(Format::name)).try_map(|name| name.parse::<Format>()))]
    pub format: Format,
    /// When to use colour
    #[arg(
        long,
        help_heading = "Output",
        value_name = "WHEN",
        default_value = "auto"
    )]
    pub color: ColorChoice,
    /// Print no greeting, notes, row counts or progress
    #[arg(short = 'S', long, help_heading = "Output")]
    pub silent: bool,
    /// Print each statement before it runs
    #[arg(short = 'v', long, help_heading = "Output")]
    pub verbose: bool,

    /// Give :NAME this text as its value, which never becomes SQL
    #[arg(long = "param", help_heading = "Values", value_name = "NAME=VALUE", value_parser = assignment)]
    pub parameters: Vec<Assignment>,
    /// Replace ${NAME} in the SQL with this text
    #[arg(short = 'd', long = "hivevar", visible_alias = "define", help_heading = "Values",
        value_name = "NAME=VALUE", value_parser = assignment)]
    variables: Vec<Assignment>,

    /// Start with this setting, as after SET
    #[arg(short = 'c', long = "conf", visible_alias = "hiveconf", help_heading = "Settings",
        value_name = "KEY=VALUE", value_parser = assignment)]
    conf: Vec<Assignment>,
    /// Start with the settings of this file, which has the form of spark-defaults.conf
    #[arg(long = "properties-file", help_heading = "Settings", value_name = "FILE", value_hint = ValueHint::FilePath,
        value_parser = properties)]
    properties: Option<Properties>,
    /// Java's options for the driver. Its -D properties act as they do in Spark
    #[arg(
        long,
        help_heading = "Settings",
        value_name = "OPTIONS",
        allow_hyphen_values = true
    )]
    driver_java_options: Option<String>,
    /// The most memory to use before spilling to disk, such as 2GB
    #[arg(long, help_heading = "Settings", value_name = "SIZE")]
    memory_limit: Option<String>,
    /// How many threads to use
    #[arg(long, help_heading = "Settings", value_name = "N")]
    threads: Option<String>,
    /// The folder to spill to
    #[arg(long, help_heading = "Settings", value_name = "FOLDER", value_hint = ValueHint::DirPath)]
    temp_dir: Option<String>,
    /// Start in this database, as after USE
    #[arg(long, help_heading = "Settings", value_name = "NAME")]
    pub database: Option<String>,

    /// Print a completion script for this shell, and leave
    #[arg(
        long,
        help_heading = "Installing",
        value_name = "SHELL",
        exclusive = true
    )]
    completions: Option<clap_complete::Shell>,
    /// Print the man page, and leave
    #[arg(long, help_heading = "Installing", exclusive = true)]
    man: bool,

    #[command(flatten)]
    pub cluster: ClusterFlags,
}

macro_rules! cluster_flags {
    ($($name:ident),*) => {
        // spark-sql's flags that only place or size a cluster. They are accepted, so that its
        // command lines run.
        #[derive(Args)]
        pub struct ClusterFlags {
            $(#[arg(long, hide = true)] $name: Option<String>,)*
        }

        impl ClusterFlags {
            fn given(&self) -> Vec<&'static str> {
                [$(self.$name.as_ref().map(|_| stringify!($name))),*].into_iter().flatten().collect()
            }
        }
    };
}

cluster_flags!(
    master,
    deploy_mode,
    name,
    queue,
    driver_memory,
    driver_cores,
    executor_memory,
    executor_cores,
    num_executors,
    total_executor_cores,
    files,
    jars,
    archives
);

impl ClusterFlags {
    /// What to tell a user who gave some.
    pub fn note(&self) -> Option<String> {
        let given: Vec<_> = self
            .given()
            .iter()
            .map(|name| format!("--{}", name.replace('_', "-")))
            .collect();
        (!given.is_empty()).then(|| {
            format!(
                "Tenon starts no cluster, and ignores {}. --memory-limit and --threads size it.",
                given.join(", ")
            )
        })
    }
}

fn assignment(text: &str) -> Result<Assignment, &'static str> {
    match text.split_once('=') {
        Some((name, value)) if !name.is_empty() => Ok((name.to_string(), value.to_string())),
        _ => Err("write it as name=value"),
    }
}

/// The settings in the file at `path`. As in Spark, only keys that start with `spark.` count, and
/// Tenon's own.
fn properties(path: &str) -> Result<Properties, Box<dyn std::error::Error + Send + Sync>> {
    let mut settings = Properties::new();
    java_properties::PropertiesIter::new_with_encoding(File::open(path)?, encoding_rs::UTF_8)
        .read_into(|key, value| _ = settings.insert(key, value.trim().to_string()))?;
    settings.retain(|key, _| key.starts_with("spark.") || key.starts_with("tenon."));
    Ok(settings)
}

fn default_remote() -> Option<String> {
    std::env::var_os("SPARK_REMOTE").map(|text| text.to_string_lossy().into_owned())
}

/// The token for a connection string that has none.
pub fn default_token() -> Option<String> {
    std::env::var("SPARK_CONNECT_AUTHENTICATE_TOKEN")
        .ok()
        .filter(|token| !token.is_empty())
}

/// The secrets that the process was given, wherever on its command line or in its environment.
pub fn secrets() -> Secrets {
    let arguments = std::env::args_os().map(|argument| argument.to_string_lossy().into_owned());
    let texts: Vec<String> = arguments.chain(default_remote()).collect();
    Secrets::new(&texts, default_token().as_deref())
}

impl Flags {
    /// The process's flags. Wrong ones, `--help` and `--version` end the process.
    pub fn from_command_line() -> Self {
        let respelled = |argument: OsString| match argument.to_str() {
            Some(flag) if SINGLE_DASH_FLAGS.contains(&flag) => format!("-{flag}").into(),
            _ => argument,
        };
        let mut flags =
            Self::try_parse_from(std::env::args_os().map(respelled)).unwrap_or_else(|error| {
                // clap repeats the argument that it does not take.
                let text = error.to_string();
                let hidden = printable_lines(&secrets().hide(&error.to_string()));
                if hidden == text || !error.use_stderr() {
                    error.exit();
                }
                let _ = io::stderr().write_all(hidden.as_bytes());
                std::process::exit(error.exit_code())
            });
        // Given to clap, the variable would count as a flag, and conflict with those that stand
        // alone.
        flags.remote = flags.remote.or_else(default_remote);
        flags
    }

    /// The settings and variables that the session starts with. As in spark-sql, `--hiveconf` wins
    /// over `--hivevar`, and both over the properties file.
    pub fn settings(&self) -> impl Iterator<Item = (&str, &str)> {
        let sizes = [
            ("spark.driver.extraJavaOptions", &self.driver_java_options),
            ("tenon.memoryLimit", &self.memory_limit),
            ("tenon.threads", &self.threads),
            ("tenon.tempDir", &self.temp_dir),
        ];
        let given = self
            .variables
            .iter()
            .chain(&self.conf)
            .map(|(key, value)| (key, value));
        let assigned = self
            .properties
            .iter()
            .flatten()
            .chain(given)
            .map(|(key, value)| (key.as_str(), value.as_str()));
        assigned.chain(
            sizes
                .into_iter()
                .filter_map(|(key, value)| Some((key, value.as_deref()?))),
        )
    }

    /// Prints the completion script or the man page, if one was asked for.
    pub fn print_documentation(&self, out: &mut impl Write) -> Option<io::Result<()>> {
        if let Some(shell) = self.completions {
            // clap_complete panics when its writer fails.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Self::command(), "tenon", &mut script);
            return Some(out.write_all(&script));
        }
        self.man
            .then(|| clap_mangen::Man::new(Self::command()).render(out))
    }
}
