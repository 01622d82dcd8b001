//! Where statements run. The rest of the shell reaches the engine only through this file.

use tenon_engine::{Interrupt, Outcome, Result, Session, Warning};

use crate::flags::Flags;

/// A session, with its views and settings. Clones share them.
#[derive(Clone)]
pub struct Backend {
    session: Session,
}

/// A column of a query.
pub struct ColumnInfo {
    pub name: String,
    /// The type, as `DESCRIBE` spells it.
    pub type_name: String,
}

impl Backend {
    /// A session with the settings, variables and parameters of `flags`.
    pub fn open(flags: &Flags) -> Result<Self> {
        let session = Session::with_settings(flags.settings())?;
        for (name, value) in &flags.parameters {
            session.set_parameter(name, value.as_str());
        }
        Ok(Self { session })
    }

    /// Where statements run, for the greeting and the prompt. Nothing stands for this process.
    pub fn label(&self) -> Option<String> {
        None
    }

    /// Runs one statement, whose variables are substituted already.
    pub fn execute(&self, sql: &str) -> Result<Outcome> {
        crate::allocator::tune(self.session.memory_limit());
        self.session.execute(sql)
    }

    /// The warnings since the last call.
    pub fn take_warnings(&self) -> Vec<Warning> {
        self.session.take_warnings()
    }

    /// The notes since the last call.
    pub fn take_notes(&self) -> Vec<String> {
        self.session.take_notes()
    }

    /// The switch that stops the running statement. It may be raised many times for one Ctrl-C.
    pub fn interrupt(&self) -> Interrupt {
        self.session.interrupt()
    }

    /// The running statement's stage, from 1, and the share of that stage that is done, if it is known.
    pub fn progress(&self) -> (u64, Option<f64>) {
        self.session.progress().now()
    }

    /// The value of a setting or a variable.
    pub fn setting(&self, key: &str) -> Option<String> {
        self.session.get(key)
    }

    /// The names of all tables and views.
    pub fn table_names(&self) -> Result<Vec<String>> {
        Ok(self.session.table_names())
    }

    /// The columns of `query`, which is not run.
    pub fn columns(&self, query: &str) -> Result<Vec<ColumnInfo>> {
        let described = self.execute(&format!("DESCRIBE QUERY {query}"));
        // The user ran nothing, so there is nothing to be told.
        drop((self.take_warnings(), self.take_notes()));
        let Outcome::Rows(rows) = described? else { return Ok(Vec::new()) };
        let text = |value: &tenon_engine::Scalar| value.as_str().unwrap_or_default().to_string();
        Ok(rows.into_values()?.iter().map(|row| ColumnInfo { name: text(&row[0]), type_name: text(&row[1]) }).collect())
    }
}
