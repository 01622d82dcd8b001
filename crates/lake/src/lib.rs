//! Delta and Iceberg tables.
