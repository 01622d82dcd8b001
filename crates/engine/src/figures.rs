//! Numbers as plans and reports show them.

/// `number` with commas between its thousands.
pub fn count(number: impl Into<u128>) -> String {
    let digits = number.into().to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// `number` and `noun`, which takes an s unless the number is one.
pub fn counted(number: impl Into<u128>, noun: &str) -> String {
    let number = number.into();
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// A size in the units of Spark's settings, which go by 1,024.
pub fn bytes(bytes: f64) -> String {
    let (mut size, mut units) = (bytes, &["B", "KB", "MB", "GB", "TB"][..]);
    while size >= 1024.0 && units.len() > 1 {
        (size, units) = (size / 1024.0, &units[1..]);
    }
    format!("{size:.*} {}", usize::from(bytes >= 1024.0), units[0])
}
