//! The machine's limit for a hash join: reads at random places in a table, and nothing else.
//!
//! rustc -O --edition 2024 tests/bench/random_reads.rs && ./random_reads MEGABYTES THREADS

use std::hint::black_box;
use std::time::Instant;

const READS: u64 = 10_000_000;
const RUNS: usize = 9;

fn read(table: &[u64], first: u64, count: u64) -> u64 {
    let place = |number: u64| {
        let hash = number.wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let hash = (hash ^ hash >> 29).wrapping_mul(0xBF58_476D_1CE4_E5B9) >> 32;
        ((hash * table.len() as u64) >> 32) as usize
    };
    (first..first + count).fold(0, |sum, number| sum ^ table[place(number)])
}

fn main() {
    let numbers: Vec<u64> = std::env::args()
        .filter_map(|word| word.parse().ok())
        .collect();
    let [megabytes, threads] = numbers[..] else {
        return eprintln!("Give the table's megabytes, and a number of threads.");
    };
    let table: &[u64] = &(0..megabytes << 17).collect::<Vec<_>>();
    let share = READS / threads;
    let run = |_| {
        let start = Instant::now();
        std::thread::scope(|scope| {
            for thread in 0..threads {
                scope.spawn(move || black_box(read(table, thread * share, share)));
            }
        });
        start.elapsed()
    };
    let mut times: Vec<_> = (0..RUNS).map(run).collect();
    times.sort();
    let rate = READS as f64 / times[RUNS / 2].as_secs_f64() / 1e6;
    println!("{rate:.0} million reads a second");
}
