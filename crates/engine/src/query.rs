//! One statement's life: its cancellation, its progress, its warnings and its clock.

use std::sync::{Arc, Mutex};
use std::time::{SystemTime, UNIX_EPOCH};

use tenon_compute::datetime::system_time_zone;
use tenon_compute::interrupt::Interrupt;
use tenon_compute::{Error, Notes, QueryContext, Result, StorageSettings, Warning, lock};
use tenon_exec::Progress;
use tenon_frontend::bind::{Binder, Parameters};
use tenon_frontend::parse::Parser;
use tenon_frontend::syntax::Context;
use tenon_plan::Origin;

use crate::names::{Lookup, Snapshots};
use crate::outcome::Outcome;
use crate::session::Session;
use crate::settings::Settings;
use crate::statement;

/// A statement can compute its own text, and would then run itself for ever.
const MAX_DEPTH: usize = 32;

/// One statement of a session, from [`Session::query`]. Its settings and its time are those of when
/// it was made.
///
/// ```
/// let query = tenon_engine::Session::new().query();
/// query.interrupt().raise();
/// let tenon_engine::Outcome::Rows(rows) = query.execute("SELECT sum(id) FROM range(1000000000000)")? else { panic!() };
/// assert_eq!(rows.into_values().unwrap_err().class(), "OPERATION_CANCELED");
/// # Ok::<(), tenon_engine::Error>(())
/// ```
#[derive(Clone)]
pub struct Query {
    pub(crate) session: Session,
    pub(crate) settings: Arc<Settings>,
    /// What its names and values depend on.
    pub(crate) context: Context,
    /// When it began, in microseconds since 1970.
    pub(crate) now: i64,
    /// Within how many `EXECUTE IMMEDIATE` it runs.
    depth: usize,
    /// The Delta and Iceberg tables that it has opened. It sees each in one version.
    pub(crate) snapshots: Arc<Mutex<Snapshots>>,
    interrupt: Interrupt,
    progress: Arc<Progress>,
    notes: Notes,
    warnings: Notes<Warning>,
}

impl Query {
    pub(crate) fn new(session: &Session, notes: Notes, warnings: Notes<Warning>) -> Self {
        let state = &session.0;
        let settings = lock(&state.settings).clone();
        let progress = Arc::new(Progress::default());
        *lock(&state.progress) = progress.clone();
        let namespace = lock(&state.namespace).clone();
        let context = Context {
            parameters: lock(&state.parameters).clone(),
            sees_temporary: true,
            ..settings.context(namespace)
        };
        let now = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default()
            .as_micros() as i64;
        let interrupt = state.interrupt.child();
        Self {
            session: session.clone(),
            settings,
            context,
            now,
            depth: 0,
            snapshots: Arc::default(),
            interrupt,
            progress,
            notes,
            warnings,
        }
    }

    /// The query for a statement that this one has computed, and whose only `parameters` are these.
    pub(crate) fn nested(&self, parameters: Parameters) -> Result<Self> {
        if self.depth == MAX_DEPTH {
            return Err(Error::unsupported(format!(
                "EXECUTE IMMEDIATE more than {MAX_DEPTH} deep"
            )));
        }
        Ok(Self {
            context: Context {
                parameters,
                ..self.context.clone()
            },
            depth: self.depth + 1,
            ..self.clone()
        })
    }

    /// The same query, for joins that the user did not write.
    pub(crate) fn without_warnings(&self) -> Self {
        Self {
            warnings: Notes::default(),
            ..self.clone()
        }
    }

    /// What a view or a function that is made now keeps of the session.
    pub(crate) fn origin(&self) -> Origin {
        Origin {
            namespace: self.context.namespace.clone(),
            settings: self.settings.origin_settings(),
        }
    }

    /// The context of a stored view or function.
    pub(crate) fn stored_context(&self, origin: &Origin) -> Result<Context> {
        Ok(self
            .settings
            .as_at(&origin.settings)?
            .context(origin.namespace.clone()))
    }

    /// What `parse` gives with a parser whose `IDENTIFIER(…)` are computed in `context`.
    pub(crate) fn parse<T>(
        &self,
        context: &Context,
        parse: impl FnOnce(Parser) -> Result<T>,
    ) -> Result<T> {
        let lookup = Lookup::new(self);
        parse(Parser(&|name| {
            Binder::new(&lookup, context.clone(), self.now).constant(name, "The text of IDENTIFIER")
        }))
    }

    /// Runs the statement. A query is checked now, and computed when its rows are read.
    pub fn execute(&self, sql: &str) -> Result<Outcome> {
        self.run(|query| {
            statement::execute(
                query,
                query.parse(&query.context, |parser| parser.statement(sql))?,
            )
        })
    }

    /// The switch that stops this query, from any thread, and no other.
    pub fn interrupt(&self) -> Interrupt {
        self.interrupt.clone()
    }

    /// How far it has come.
    pub fn progress(&self) -> Arc<Progress> {
        self.progress.clone()
    }

    /// Its warnings since the last call. Those of its joins come once its rows have been read.
    pub fn take_warnings(&self) -> Vec<Warning> {
        self.warnings.take()
    }

    /// What reading its files has had to say since the last call.
    pub fn take_notes(&self) -> Vec<String> {
        self.notes.take()
    }

    pub(crate) fn note(&self, note: String) {
        self.notes.add(note);
    }

    pub(crate) fn warn(&self, warnings: impl IntoIterator<Item = Warning>) {
        warnings
            .into_iter()
            .for_each(|warning| self.warnings.add(warning));
    }

    /// Each thread needs room for its batches and tables, so a small memory limit allows few.
    fn threads(&self) -> usize {
        const BYTES_FOR_A_THREAD: usize = 24 << 20;
        const ALWAYS_ALLOWED: usize = 4;
        let allowed = (self.settings.memory_limit / BYTES_FOR_A_THREAD).max(ALWAYS_ALLOWED);
        self.settings.threads.min(allowed)
    }

    /// Does `work` on threads of the runtime.
    pub(crate) fn run<T: Send>(&self, work: impl FnOnce(&Self) -> Result<T> + Send) -> Result<T> {
        // `Session::new` cannot fail, so it is here that a `TZ` which names no zone shows.
        if self.settings.time_zone.is_unknown() {
            system_time_zone()?;
        }
        self.session
            .0
            .runtime
            .run(self.threads(), &self.interrupt, || work(self))
    }

    /// What tables need to know of the query. This is for use within [`Self::run`], whose threads
    /// it counts.
    pub(crate) fn table_context(&self) -> QueryContext {
        QueryContext {
            has_legacy_patterns: self.context.semantics.has_legacy_patterns,
            time_zone: self.settings.time_zone.clone(),
            interrupt: self.interrupt.clone(),
            threads: rayon::current_num_threads(),
            temp_dir: self.settings.temp_dir.clone(),
            notes: self.notes.clone(),
            storage: StorageSettings::among(&self.settings.values),
        }
    }
}
