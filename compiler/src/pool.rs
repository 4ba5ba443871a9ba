//! Scratch values that are reused from one function to the next, to spare allocating them.

use std::sync::Mutex;

/// Each worker thread has a stack of its own, so threads rarely wait for each other.
pub struct Pool<T>(Vec<Stack<T>>);

/// Aligned so that no two share a cache line.
#[repr(align(128))]
struct Stack<T>(Mutex<Vec<T>>);

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self((0..rayon::current_num_threads()).map(|_| Stack(Mutex::default())).collect())
    }
}

impl<T: Default> Pool<T> {
    /// Lends a value, as its last user left it. No lock is held meanwhile, so calls may nest.
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        let Stack(stack) = &self.0[rayon::current_thread_index().unwrap_or(0) % self.0.len()];
        let mut value = stack.lock().expect("no holder panics").pop().unwrap_or_default();
        let result = work(&mut value);
        stack.lock().expect("no holder panics").push(value);
        result
    }

    pub fn into_values(self) -> impl Iterator<Item = T> {
        self.0.into_iter().flat_map(|Stack(stack)| stack.into_inner().expect("no holder panics"))
    }
}
