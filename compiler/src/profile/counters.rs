//! The layout of one program's counters, by which the cells that it leaves become counts.
//! `middle/src/profile/count.rs` says what each function's cells hold.

use super::{Counts, Fingerprint, Identity, Profile, Site};
use brine_middle::profile::{CELL_BYTES, FIRST_SITE_CELL, SiteKind};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
pub struct Counters {
    /// The name of the file that the program maps over its cells as it starts. It must exist.
    pub file_name: String,
    /// The length of that file.
    pub bytes: u64,
    /// In the order of their cells.
    pub(crate) functions: Vec<CountedFunction>,
}

#[derive(Hash, Serialize, Deserialize)]
pub struct CountedFunction {
    pub identity: Identity,
    pub sites: Vec<SiteKind>,
}

impl CountedFunction {
    pub fn cells(&self) -> usize {
        FIRST_SITE_CELL + self.sites.iter().map(|site| site.cells()).sum::<usize>()
    }
}

impl Profile {
    /// Adds what a program has left in its cells. It adds nothing, and returns false, if they are too few.
    pub fn add_run(&mut self, counters: &Counters, mut cells: &[u64]) -> bool {
        const _: () = assert!(CELL_BYTES == size_of::<u64>());
        let functions =
            counters.functions.iter().map(|it| Some((it, cells.split_off(..it.cells())?)));
        let Some(functions) = functions.collect::<Option<Vec<_>>>() else { return false };
        let addresses = functions.iter().map(|(it, cells)| (cells[1], it.identity.fingerprint));
        let by_address = addresses.filter(|&(address, _)| address != 0).collect();
        for (function, cells) in functions {
            let mut rest = &cells[FIRST_SITE_CELL..];
            let site = |&kind: &SiteKind| {
                read_site(
                    kind,
                    rest.split_off(..kind.cells()).expect("they were counted"),
                    &by_address,
                )
            };
            let counts =
                Counts { calls: cells[0], sites: function.sites.iter().map(site).collect() };
            self.add(function.identity.clone(), &counts);
        }
        self.forget_idle_that_ran();
        true
    }
}

fn read_site(kind: SiteKind, cells: &[u64], by_address: &FxHashMap<u64, Fingerprint>) -> Site {
    let mut site = Site::default();
    match kind {
        _ if cells.iter().all(|&cell| cell == 0) => {}
        SiteKind::Branch { .. } => site.counts = cells.into(),
        SiteKind::IndirectCall => {
            let mut total = 0u64;
            for &[address, count] in cells.as_chunks().0.iter().filter(|[_, count]| *count > 0) {
                total = total.saturating_add(count);
                if let Some(&target) = by_address.get(&address) {
                    let sum = site.targets.entry(target).or_default();
                    *sum = sum.saturating_add(count);
                }
            }
            site.counts = vec![total];
        }
    }
    site
}
