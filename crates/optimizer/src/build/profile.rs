//! What a profile's counts say about an edge.

use dewar_classfile::Switch;
use dewar_host::{Host, MethodId};

/// Fewer runs than this say too little to bet that an edge is never taken.
pub const MATURE_COUNT: u64 = 64;
pub const RARE: f32 = 1e-4;
/// For a loop with no profile.
pub const USUAL_TRIPS: f32 = 10.0;

#[derive(Clone, Copy, Debug)]
pub struct Odds {
    pub probability: f32,
    pub is_never_taken: bool,
}

impl Odds {
    /// For one of `edges` edges that were taken `total` times in all.
    fn new(count: u64, total: u64, edges: usize) -> Odds {
        const PRIOR: f32 = 0.25;
        let probability = (count as f32 + PRIOR) / (total as f32 + PRIOR * edges as f32);
        Odds { probability: probability.clamp(RARE, 1.0 - RARE), is_never_taken: count == 0 && total >= MATURE_COUNT }
    }
}

/// Taken, and not taken.
pub fn branch(host: &dyn Host, method: MethodId, bci: u16) -> [Odds; 2] {
    let counts: [u32; 2] = host.branch_profile(method, bci).unwrap_or_default().into();
    let [taken, not_taken] = counts.map(u64::from);
    [taken, not_taken].map(|count| Odds::new(count, taken + not_taken, 2))
}

/// Each distinct target, in ascending order.
pub fn switch(host: &dyn Host, method: MethodId, bci: u16, switch: &Switch) -> Vec<(u16, Odds)> {
    let counts = host.switch_profile(method, bci).unwrap_or_default().into_iter().map(u64::from);
    let targets = [switch.default()].into_iter().chain(switch.cases().map(|(_, target)| target));
    let mut edges: Vec<(usize, u64)> = targets.zip(counts.chain(std::iter::repeat(0))).collect();
    edges.sort_unstable();
    edges.dedup_by(|later, kept| {
        kept.1 += if later.0 == kept.0 { later.1 } else { 0 };
        later.0 == kept.0
    });
    let total = edges.iter().map(|&(_, count)| count).sum();
    edges.iter().map(|&(target, count)| (target as u16, Odds::new(count, total, edges.len()))).collect()
}
