//! Seeded choices.

/// SplitMix64.
pub struct Random {
    state: u64,
    /// If set, it picks a few outcomes of each kind of choice, which then come up far more often.
    /// A program that uses few things uses them together (Groce et al., "Swarm Testing", 2012).
    pub taste: Option<u64>,
}

impl Random {
    pub fn new(seed: u64) -> Random {
        Random { state: seed, taste: None }
    }

    pub fn next(&mut self) -> u64 {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.state ^ self.state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub fn below(&mut self, bound: u64) -> u64 {
        match self.taste.filter(|_| bound > 4 && !self.one_in(8)) {
            Some(taste) => {
                let favourite = self.next() % (2 + bound / 8);
                Random::new(taste ^ bound << 8 ^ favourite).next() % bound
            }
            None => self.next() % bound,
        }
    }

    pub fn one_in(&mut self, chances: u64) -> bool {
        self.next().is_multiple_of(chances)
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        (1..items.len()).for_each(|last| items.swap(last, self.next() as usize % (last + 1)));
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len() as u64) as usize].clone()
    }
}
