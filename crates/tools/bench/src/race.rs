//! Timing.

use std::time::{Duration, Instant};

/// One line of the results.
#[derive(Debug)]
pub struct Measurement {
    /// Whom we are compared with.
    pub peer: &'static str,
    /// The peer's time for each unit of work.
    pub peer_ns: f64,
    /// Ours.
    pub ours_ns: f64,
    /// Anything else that was measured.
    pub remark: String,
    /// Further numbers for the JSON object, each under its key.
    pub figures: Vec<(String, f64)>,
}

impl Measurement {
    pub(crate) fn new(peer: &'static str, peer_ns: f64, ours_ns: f64) -> Self {
        Self {
            peer,
            peer_ns,
            ours_ns,
            remark: String::new(),
            figures: Vec::new(),
        }
    }

    /// Adds the bytes of code that the peer and we have made.
    pub(crate) fn with_sizes(self, peer_bytes: usize, ours_bytes: usize) -> Self {
        Self {
            remark: format!("{peer_bytes} bytes, ours {ours_bytes}"),
            figures: vec![
                ("peer_bytes".to_owned(), peer_bytes as f64),
                ("ours_bytes".to_owned(), ours_bytes as f64),
            ],
            ..self
        }
    }

    /// Our time for each of many items, beside our own for each of a tenth as many. `many_ns` is
    /// the time of ten items.
    pub(crate) fn tenfold(peer: &'static str, few_ns: f64, many_ns: f64) -> Self {
        let growth = many_ns / few_ns;
        Self {
            remark: format!("ten times as many take {growth:.1} times as long"),
            figures: vec![("growth".to_owned(), growth)],
            ..Self::new(peer, few_ns, many_ns / 10.0)
        }
    }
}

/// The least time that each runner takes for one of its `units` of work, in nanoseconds.
///
/// They take turns, so that a noisy moment on the machine is shared among them.
pub(crate) fn race<const N: usize>(units: usize, mut runners: [&mut dyn FnMut(); N]) -> [f64; N] {
    let (mut best, begun) = ([Duration::MAX; N], Instant::now());
    let mut rounds = 0;
    while rounds < 5 || begun.elapsed() < Duration::from_secs(2) {
        for (runner, best) in runners.iter_mut().zip(&mut best) {
            let start = Instant::now();
            runner();
            *best = start.elapsed().min(*best);
        }
        rounds += 1;
    }
    best.map(|time| time.as_secs_f64() * 1e9 / units as f64)
}
