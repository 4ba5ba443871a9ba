//! Seeded choices.

/// A linear congruential generator, of which only the high bits are used.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, limit: u64) -> u64 {
        self.0 = self.0.wrapping_add(1).wrapping_mul(0xd134_2543_de82_ef95);
        ((self.0 >> 32) * limit) >> 32
    }

    pub fn pick<'i, T>(&mut self, items: &'i mut [T]) -> &'i mut T {
        &mut items[self.below(items.len() as u64) as usize]
    }
}
