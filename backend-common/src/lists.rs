//! Many short lists in one vector.

use std::ops::{Index, IndexMut};

/// A list for each key from zero up.
pub(crate) struct Lists<T> {
    items: Vec<T>,
    /// Where each list starts, and lastly where they all end.
    starts: Vec<u32>,
}

impl<T: Copy> Lists<T> {
    /// Groups items by their keys, all below `keys`, keeping their order.
    pub fn group(keys: usize, pairs: impl Iterator<Item = (usize, T)> + Clone) -> Lists<T> {
        let mut starts = vec![0u32; keys + 2];
        pairs.clone().for_each(|(key, _)| starts[key + 2] += 1);
        for key in 2..starts.len() {
            starts[key] += starts[key - 1];
        }
        let total = starts.pop().unwrap_or(0) as usize;
        let mut items = pairs.clone().next().map_or(Vec::new(), |(_, filler)| vec![filler; total]);
        pairs.for_each(|(key, item)| {
            items[starts[key + 1] as usize] = item;
            starts[key + 1] += 1;
        });
        Lists { items, starts }
    }
}

impl<T> Index<usize> for Lists<T> {
    type Output = [T];
    fn index(&self, key: usize) -> &[T] {
        &self.items[self.starts[key] as usize..self.starts[key + 1] as usize]
    }
}

impl<T> IndexMut<usize> for Lists<T> {
    fn index_mut(&mut self, key: usize) -> &mut [T] {
        &mut self.items[self.starts[key] as usize..self.starts[key + 1] as usize]
    }
}
