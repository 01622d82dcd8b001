//! What a table demands of its readers and writers.
//!
//! Old tables name a version, which stands for all features up to it. From reader version 3 and
//! writer version 7 on, the features are listed.

use serde::{Deserialize, Serialize};
use tenon_compute::{Error, Result, quote_name};

const LISTING_READER: u32 = 3;
const LISTING_WRITER: u32 = 7;

/// A feature that Tenon honours as a writer.
struct Feature {
    name: &'static str,
    /// The old writer version that brought it, or else [`LISTING_WRITER`].
    writer: u32,
    /// The same for readers. It is 1 if they need not know of it.
    reader: u32,
}

const fn feature(name: &'static str, reader: u32, writer: u32) -> Feature {
    Feature {
        name,
        writer,
        reader,
    }
}

/// Generated and identity columns are listed because old versions imply them. A table that has such
/// a column is refused by its schema.
const FEATURES: &[Feature] = &[
    feature("appendOnly", 1, 2),
    feature("invariants", 1, 2),
    feature("checkConstraints", 1, 3),
    feature("changeDataFeed", 1, 4),
    feature("generatedColumns", 1, 4),
    feature("columnMapping", 2, 5),
    feature("identityColumns", 1, 6),
    feature("allowColumnDefaults", 1, 7),
    feature("clustering", 1, 7),
    feature("domainMetadata", 1, 7),
    feature("inCommitTimestamp", 1, 7),
    feature("deletionVectors", 3, 7),
    feature("timestampNtz", 3, 7),
    feature("typeWidening", 3, 7),
    feature("typeWidening-preview", 3, 7),
    feature("v2Checkpoint", 3, 7),
    feature("vacuumProtocolCheck", 3, 7),
    feature("variantType", 3, 7),
    feature("variantType-preview", 3, 7),
];

/// The features that only restrict the values of new rows.
const ROW_RULES: [&str; 5] = [
    "invariants",
    "checkConstraints",
    "generatedColumns",
    "identityColumns",
    "allowColumnDefaults",
];

/// The action `protocol`.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Protocol {
    pub min_reader_version: u32,
    pub min_writer_version: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    reader_features: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    writer_features: Option<Vec<String>>,
}

/// That of a new table in Spark.
impl Default for Protocol {
    fn default() -> Self {
        Self {
            min_reader_version: 1,
            min_writer_version: 2,
            reader_features: None,
            writer_features: None,
        }
    }
}

fn known(name: &str) -> Option<&'static Feature> {
    FEATURES
        .iter()
        .find(|feature| feature.name.eq_ignore_ascii_case(name))
}

impl Protocol {
    /// All features, whether listed or implied.
    pub fn features(&self) -> Vec<String> {
        let implied = || {
            let is_implied = |feature: &&Feature| {
                feature.writer <= self.min_writer_version
                    && feature.reader <= self.min_reader_version
            };
            FEATURES
                .iter()
                .filter(is_implied)
                .map(|feature| feature.name.to_string())
                .collect()
        };
        self.writer_features.clone().unwrap_or_else(implied)
    }

    /// The features that it names.
    pub fn listed_features(&self) -> &[String] {
        self.writer_features.as_deref().unwrap_or_default()
    }

    pub fn has(&self, name: &str) -> bool {
        self.features().iter().any(|own| own == name)
    }

    /// Refuses a table that demands what Tenon does not do.
    pub fn check_writable(&self) -> Result<()> {
        let class = "DELTA_UNSUPPORTED_FEATURES_FOR_WRITE";
        if self.min_writer_version > LISTING_WRITER {
            let message = format!(
                "The table needs writer version {}.",
                self.min_writer_version
            );
            return Err(Error::new(class, message));
        }
        let mut lacking = self.features();
        lacking.retain(|name| known(name).is_none());
        if lacking.is_empty() {
            return Ok(());
        }
        let message = format!(
            "Tenon can read this table, but not write it: it lacks the feature {}.",
            lacking.join(", ")
        );
        Err(Error::new(class, message))
    }

    /// Makes the table demand the feature `name`, with the oldest versions that can.
    pub fn require(&mut self, name: &str) -> Result<()> {
        let feature = known(name)
            .ok_or_else(|| Error::unsupported(format!("the Delta feature {}", quote_name(name))))?;
        if self.has(feature.name) {
            return Ok(());
        }
        let mut features = self.features();
        features.push(feature.name.to_string());
        self.raise(features, feature.reader, feature.writer);
        Ok(())
    }

    /// Makes the table demand at least these versions.
    pub fn require_versions(&mut self, reader: u32, writer: u32) -> Result<()> {
        if reader > LISTING_READER || writer > LISTING_WRITER {
            return Err(Error::unsupported(format!(
                "Delta's protocol ({reader}, {writer})"
            )));
        }
        if reader == 2 {
            self.require("columnMapping")?;
        }
        let writer = if reader == LISTING_READER {
            LISTING_WRITER
        } else {
            writer
        };
        self.raise(self.features(), reader, writer);
        Ok(())
    }

    fn raise(&mut self, features: Vec<String>, reader: u32, writer: u32) {
        self.min_reader_version = self.min_reader_version.max(reader);
        self.min_writer_version = self.min_writer_version.max(writer);
        if self.min_reader_version == LISTING_READER {
            let concerns_readers = |name: &&String| known(name).is_some_and(|own| own.reader > 1);
            self.reader_features =
                Some(features.iter().filter(concerns_readers).cloned().collect());
        }
        if self.min_writer_version == LISTING_WRITER {
            self.writer_features = Some(features);
        }
    }

    /// The same, without the features that only restrict new rows.
    pub fn without_row_rules(self) -> Self {
        let mut features = self.features();
        features.retain(|name| !ROW_RULES.contains(&name.as_str()));
        Self {
            min_writer_version: LISTING_WRITER,
            writer_features: Some(features),
            ..self
        }
    }
}
