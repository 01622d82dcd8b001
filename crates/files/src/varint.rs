//! Numbers in groups of seven bits, the lowest first, as ORC and Parquet both store them.

pub(crate) fn write_varint(out: &mut Vec<u8>, mut value: u128) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}
