//! A session: its settings, its catalogs, and what it has defined for itself.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use tenon_compute::datetime::system_time_zone;
use tenon_compute::function::ScalarFunction;
use tenon_compute::interrupt::Interrupt;
use tenon_compute::memory::MemoryPool;
use tenon_compute::{Field, Notes, Result, Scalar, TimeZone, Warning, lock};
use tenon_exec::Progress;
use tenon_frontend::bind::{Parameters, TableFunction};
use tenon_frontend::syntax::{self, At, Relation, Statement};
use tenon_plan::{Catalog, Namespace, Table};

use crate::names::{Key, Temporaries, Temporary};
use crate::outcome::Outcome;
use crate::query::Query;
use crate::runtime::Runtime;
use crate::settings::Settings;
use crate::{names, pipeline};

/// Runs SQL and makes DataFrames. Clones share their views and settings.
#[derive(Clone)]
pub struct Session(pub(crate) Arc<SessionState>);

pub(crate) struct SessionState {
    pub runtime: Runtime,
    /// The session's own account within the runtime's memory.
    pub memory: Arc<MemoryPool>,
    /// What `RESET` goes back to.
    pub initial: Settings,
    pub settings: Mutex<Arc<Settings>>,
    pub parameters: Mutex<Parameters>,
    /// What `USE` has chosen.
    pub namespace: Mutex<Namespace>,
    /// The catalogs that a program has added, by their names in lower case.
    pub catalogs: Mutex<BTreeMap<String, Arc<dyn Catalog>>>,
    pub functions: Mutex<BTreeMap<String, Arc<dyn ScalarFunction>>>,
    pub table_functions: Mutex<BTreeMap<String, Arc<dyn TableFunction>>>,
    pub temporaries: Mutex<Temporaries>,
    /// What `DIAGNOSE` alone means.
    pub last_query: Mutex<Option<(syntax::Query, Parameters)>>,
    /// That of the query which began last.
    pub progress: Mutex<Arc<Progress>>,
    pub interrupt: Interrupt,
    pub notes: Notes,
    pub warnings: Notes<Warning>,
}

impl Default for Session {
    fn default() -> Self {
        Self::new()
    }
}

impl Session {
    /// A session with the default settings and no views, on the [shared](Runtime::shared) runtime.
    pub fn new() -> Self {
        let runtime = Runtime::shared();
        Self::starting_from(Settings::within(&runtime), runtime)
    }

    /// A session with these settings, to which `RESET` goes back.
    pub fn with_settings<K: AsRef<str>, V: AsRef<str>>(
        settings: impl IntoIterator<Item = (K, V)>,
    ) -> Result<Self> {
        Self::on(&Runtime::shared(), settings)
    }

    /// A session with these settings, which shares the memory and the threads of `runtime` with its
    /// other sessions.
    pub fn on<K: AsRef<str>, V: AsRef<str>>(
        runtime: &Runtime,
        settings: impl IntoIterator<Item = (K, V)>,
    ) -> Result<Self> {
        let owned: Vec<(K, V)> = settings.into_iter().collect();
        let given: Vec<_> = owned
            .iter()
            .map(|(key, value)| (key.as_ref(), value.as_ref()))
            .collect();
        let mut initial = Settings::within(runtime).starting_with(&given)?;
        if initial.time_zone.is_unknown() {
            initial.time_zone = system_time_zone()?;
        }
        runtime.admit(&initial)?;
        Ok(Self::starting_from(initial, runtime.clone()))
    }

    fn starting_from(initial: Settings, runtime: Runtime) -> Self {
        Self(Arc::new(SessionState {
            memory: runtime.memory().child(initial.memory_limit),
            runtime,
            settings: Mutex::new(Arc::new(initial.clone())),
            initial,
            parameters: Mutex::default(),
            namespace: Mutex::default(),
            catalogs: Mutex::default(),
            functions: Mutex::default(),
            table_functions: Mutex::default(),
            temporaries: Mutex::default(),
            last_query: Mutex::default(),
            progress: Mutex::default(),
            interrupt: Interrupt::default(),
            notes: Notes::default(),
            warnings: Notes::default(),
        }))
    }

    /// Runs one statement. A query is checked now, and computed when its rows are read.
    pub fn execute(&self, sql: &str) -> Result<Outcome> {
        self.begin().execute(sql)
    }

    /// Runs a statement that is parsed already. This is for Tenon's own crates.
    #[doc(hidden)]
    pub fn execute_statement(&self, statement: Statement) -> Result<Outcome> {
        self.begin().execute_statement(statement)
    }

    /// A query that has its own switch, progress, warnings and notes, apart from all others of this
    /// session.
    pub fn query(&self) -> Query {
        Query::new(self, Notes::default(), Notes::default())
    }

    /// A query whose warnings and notes collect in the session.
    pub(crate) fn begin(&self) -> Query {
        Query::new(self, self.0.notes.clone(), self.0.warnings.clone())
    }

    /// Changes a setting, as `SET key=value` does.
    pub fn set(&self, key: &str, value: &str) -> Result<()> {
        self.change_settings(|current| {
            let mut settings = current.clone();
            settings.set(key, value).map(|()| settings)
        })
    }

    pub(crate) fn change_settings(
        &self,
        change: impl FnOnce(&Settings) -> Result<Settings>,
    ) -> Result<()> {
        let mut current = lock(&self.0.settings);
        let settings = change(&current)?;
        self.0.runtime.admit(&settings)?;
        self.0.memory.set_limit(settings.memory_limit);
        *current = Arc::new(settings);
        Ok(())
    }

    /// A setting's value, or a variable's.
    pub fn get(&self, key: &str) -> Option<String> {
        lock(&self.0.settings).get(key)
    }

    /// The session's time zone.
    pub fn time_zone(&self) -> TimeZone {
        lock(&self.0.settings).time_zone.clone()
    }

    /// The memory limit, in bytes.
    pub fn memory_limit(&self) -> usize {
        lock(&self.0.settings).memory_limit
    }

    /// Gives `:name` this value in all later statements.
    pub fn set_parameter(&self, name: &str, value: impl Into<Scalar>) {
        lock(&self.0.parameters).insert(name.to_string(), value.into());
    }

    /// Lets statements read `table`, and write it if it can be, under the temporary `name`.
    pub fn register_table(&self, name: &str, table: Arc<dyn Table>) {
        let key = Key::Temporary(name.to_lowercase());
        let mut temporaries = lock(&self.0.temporaries);
        temporaries.forget(&key);
        temporaries.views.insert(key, Temporary::Table(table));
    }

    /// Lets statements reach the tables of `catalog` as `name.database.table`.
    pub fn register_catalog(&self, name: &str, catalog: Arc<dyn Catalog>) {
        lock(&self.0.catalogs).insert(name.to_lowercase(), catalog);
    }

    /// The switch that stops all statements that have begun, from any thread. Later ones run as
    /// usual.
    pub fn interrupt(&self) -> Interrupt {
        self.0.interrupt.clone()
    }

    /// How far the statement has come that began last.
    pub fn progress(&self) -> Arc<Progress> {
        lock(&self.0.progress).clone()
    }

    /// The warnings since the last call: of hints, and of joins that multiplied or lost rows.
    pub fn take_warnings(&self) -> Vec<Warning> {
        self.0.warnings.take()
    }

    /// What reading files has had to say since the last call.
    pub fn take_notes(&self) -> Vec<String> {
        self.0.notes.take()
    }

    /// The names of the temporary views, and of the tables and views of the current database.
    pub fn table_names(&self) -> Vec<String> {
        names::relation_names(&self.begin())
    }

    /// The columns of a table or view.
    pub fn columns_of(&self, table: &str) -> Result<Vec<Field>> {
        self.begin().run(|query| {
            pipeline::fields(
                query,
                &Relation::Named(vec![table.to_string()], At::default()),
            )
        })
    }
}
