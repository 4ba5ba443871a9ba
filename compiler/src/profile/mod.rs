//! A profile: what programs have counted of their functions. `docs/profiles.md` is its manual.
//!
//! A symbol's name ends in a hash that changes with the checkout's path, the toolchain and the
//! features, so a function is known by three other things, which make its [`Identity`].
//!
//! | File | Job |
//! |---|---|
//! | `text.rs` | The form in which users keep a profile |
//! | `counters.rs` | What a counting program's cells mean, and how they are added to a profile |

mod counters;
mod text;

pub use counters::{CountedFunction, Counters};
pub use text::Damage;

use std::collections::{BTreeMap, BTreeSet};

/// What a link does about profiles.
#[derive(Clone, Copy)]
pub enum Profiling<'p> {
    /// The program is to count, into a file of this folder.
    Count {
        folder: &'p str,
    },
    Use(&'p Profile),
}

/// How a profile has suited a program.
#[derive(Default)]
pub struct Fit {
    /// How many functions have got counts.
    pub counted: usize,
    /// The names of those whose counts are of another shape, in order.
    pub stale: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    ran: BTreeMap<Identity, Counts>,
    /// The fingerprints of the functions that were part of a program, and have never run.
    idle: BTreeSet<Fingerprint>,
}

#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
pub struct Identity {
    /// As a backtrace shows it. Generic instances and closures share theirs.
    pub name: String,
    /// A hash of its branches. Counts fit any function of this name and shape.
    pub shape: u32,
    pub fingerprint: Fingerprint,
}

/// A hash of a function's name, shape, operations and callees. It chooses among the counts that fit.
pub type Fingerprint = u32;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Counts {
    pub calls: u64,
    pub sites: Vec<Site>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Site {
    /// For each arm of a branch, or the one total of a call. Empty if it was never reached.
    pub counts: Vec<u64>,
    /// Those of a call's targets that brine has compiled.
    pub targets: BTreeMap<Fingerprint, u64>,
}

/// The share of all counts that hot code has.
const HOT_SHARE: f64 = 0.999;
/// What has run less often is not hot, however short the training.
const LEAST_HOT: u64 = 64;

impl Profile {
    /// How many functions have run.
    pub fn function_count(&self) -> usize {
        self.ran.len()
    }

    /// The counts of all functions of this name.
    pub(crate) fn named(&self, name: &str) -> impl Iterator<Item = (&Identity, &Counts)> {
        let first = Identity { name: name.into(), shape: 0, fingerprint: 0 };
        self.ran.range(first..).take_while(move |(it, _)| it.name == name)
    }

    pub(crate) fn is_idle(&self, identity: &Identity) -> bool {
        self.idle.contains(&identity.fingerprint)
    }

    /// The least count that is hot. It is a power of two, so that it seldom moves.
    pub(crate) fn hot_count(&self) -> u64 {
        let mut counts: Vec<u64> = self.ran.values().flat_map(Counts::all).collect();
        counts.sort_unstable();
        let mut spare = (1.0 - HOT_SHARE) * counts.iter().map(|&count| count as f64).sum::<f64>();
        let least = counts.into_iter().find(|&count| {
            spare -= count as f64;
            spare < 0.0
        });
        1 << least.unwrap_or(0).max(LEAST_HOT).ilog2()
    }

    fn add(&mut self, identity: Identity, counts: &Counts) {
        if counts.all().any(|count| count > 0) {
            self.ran.entry(identity).or_default().add(counts);
        } else {
            self.idle.insert(identity.fingerprint);
        }
    }

    fn forget_idle_that_ran(&mut self) {
        self.ran.keys().for_each(|identity| _ = self.idle.remove(&identity.fingerprint));
    }
}

impl Counts {
    pub fn all(&self) -> impl Iterator<Item = u64> {
        self.sites.iter().flat_map(|site| &site.counts).copied().chain([self.calls])
    }

    pub fn add(&mut self, other: &Counts) {
        let add = |sum: &mut u64, count: u64| *sum = sum.saturating_add(count);
        add(&mut self.calls, other.calls);
        self.sites.resize_with(self.sites.len().max(other.sites.len()), Site::default);
        for (site, Site { counts, targets }) in self.sites.iter_mut().zip(&other.sites) {
            site.counts.resize(site.counts.len().max(counts.len()), 0);
            site.counts.iter_mut().zip(counts).for_each(|(sum, &count)| add(sum, count));
            targets
                .iter()
                .for_each(|(&to, &count)| add(site.targets.entry(to).or_default(), count));
        }
    }
}
