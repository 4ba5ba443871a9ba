//! Random pointers: where they come from, and what is done with their addresses.

use super::{Generator, OBJECT_SIZE};
use crate::interpreter::FIXED_ADDRESS;
use brine_middle::Type;

/// The addresses of slots differ between two runs, so pointers never become ordinary values.
#[derive(Clone)]
pub struct Pointer {
    pub name: String,
    pub align: u64,
    pub is_writable: bool,
}

impl Pointer {
    pub fn new(name: &str, align: u64) -> Pointer {
        Pointer { name: name.into(), align, is_writable: true }
    }

    /// One of the two, under another name.
    pub fn merged(&self, other: &Pointer, name: String) -> Pointer {
        let is_writable = self.is_writable && other.is_writable;
        Pointer { name, align: self.align.min(other.align), is_writable }
    }

    pub fn is_slot(&self) -> bool {
        self.name.starts_with('$')
    }
}

impl Generator {
    pub(super) fn add_global_pointers(&mut self) {
        self.scope.pointers.push(Pointer::new("@data", 16));
        let table = Pointer { is_writable: false, ..Pointer::new("@table", 16) };
        for pointer in [table, Pointer::new(&self.word(FIXED_ADDRESS), 16)] {
            if self.random.one_in(3) {
                self.scope.pointers.push(pointer);
            }
        }
    }

    pub(super) fn pointer_where(&mut self, test: impl Fn(&Pointer) -> bool) -> Option<Pointer> {
        let pointers: Vec<_> = self.scope.pointers.iter().rev().filter(|it| test(it)).collect();
        let reach = self.random.pick(&[1, 2, usize::MAX, usize::MAX]).min(pointers.len());
        (reach > 0).then(|| pointers[self.random.next() as usize % reach].clone())
    }

    pub(super) fn pointer(&mut self) -> Pointer {
        self.pointer_where(|_| true).expect("there is `@data`")
    }

    pub(super) fn writable_pointer(&mut self) -> Pointer {
        self.pointer_where(|it| it.is_writable).expect("there is `@data`")
    }

    /// `bytes` is a multiple of `unit`, and stays in the object.
    pub(super) fn advanced(&mut self, pointer: &Pointer, bytes: &str, unit: u64) -> Pointer {
        let flags = self.random.pick(&["", " in_bounds", " nuw in_bounds"]);
        let name = self.hidden(self.word, format!("offset{flags} {}, {bytes}", pointer.name));
        Pointer { name, align: pointer.align.min(1 << unit.trailing_zeros().min(8)), ..*pointer }
    }

    pub(super) fn field(&mut self, pointer: &Pointer, offset: u64) -> Pointer {
        if offset == 0 {
            pointer.clone()
        } else {
            self.advanced(pointer, &self.word(offset), offset)
        }
    }

    /// The address of `size` bytes in the object.
    pub(super) fn address_in(&mut self, pointer: &Pointer, size: u64) -> Pointer {
        let (mut pointer, mut room) = (pointer.clone(), OBJECT_SIZE - size);
        if room >= 12 && self.random.one_in(10) {
            let mask = self.random.pick(&[7, 8, 12]);
            let index = self.masked(mask);
            (pointer, room) = (self.advanced(&pointer, &index, mask), room - mask);
        }
        let offset = self.random.pick(&[0, 0, 0, 8, 8, 16, 4, 1, 24, 6]).min(room);
        self.field(&pointer, offset)
    }

    /// Adds a pointer whose origin is harder to see.
    pub(super) fn derived_pointer(&mut self, _: u32) {
        let (word, from, other) = (self.word, self.pointer(), self.pointer());
        let (p, q) = (&from.name, &other.name);
        let same = |name: String| Pointer { name, ..from.clone() };
        let derived = match self.random.below(9) {
            0 | 1 => {
                let node = format!("select {}, {p}, {q}", self.test());
                from.merged(&other, self.hidden(word, node))
            }
            2 => {
                // Two equal addresses, of which one may have no provenance.
                let number = self.value(word);
                let forged = self.hidden(word, format!("offset {}, {number}", self.word(0)));
                let (known, is_equal) = (self.random.pick(&[&from, &other]), self.random.one_in(2));
                let near =
                    self.hidden(word, format!("and {number}, {word} {}", FIXED_ADDRESS + 16));
                let near = self.hidden(word, format!("umax {near}, {}", self.word(FIXED_ADDRESS)));
                let fixed = Pointer::new(&self.word(FIXED_ADDRESS), 16);
                let (a, b) = self.random.pick(&[(known, &forged), (&fixed, &near), (&from, q)]);
                let (cond, arms) =
                    if is_equal { ("eq", [&a.name, b]) } else { ("ne", [b, &a.name]) };
                let test = self.hidden(Type::I1, format!("cmp.{cond} {b}, {}", a.name));
                let name = self.hidden(word, format!("select {test}, {}, {}", arms[0], arms[1]));
                a.merged(&other, name)
            }
            3 => same(self.hidden(word, format!("from_exposed {p}"))),
            4 => {
                // An integer parameter, which may be the address of what has been exposed.
                self.show(p);
                let mut words = self.scope.values.iter().filter(|value| value.1 == word);
                let number = words.nth(usize::from(self.main_type == word) * 2).map(|it| &it.0);
                let node = format!("from_exposed {}", number.unwrap_or(p));
                Pointer::new(&self.hidden(word, node), 1)
            }
            5 => {
                let home = self.writable_pointer();
                let home = self.address_in(&home, word.bytes().into());
                self.store(&home, p, word);
                self.block_of_statements(0);
                let node = format!("load.1 {}, {}", self.scope.memory, home.name);
                same(self.hidden(word, node))
            }
            6 => {
                let low = self.hidden(Type::I16, format!("trunc {p}"));
                let low = self.hidden(word, format!("zext {low}"));
                let high = self.hidden(word, format!("lshr {p}, {word} 16"));
                let high = self.hidden(word, format!("shl {high}, {word} 16"));
                same(self.hidden(word, format!("or {high}, {low}")))
            }
            7 => {
                let is_constant = self.random.one_in(2);
                let entry = self.listed(is_constant.into());
                Pointer { is_writable: !is_constant, ..Pointer::new(&entry, 16) }
            }
            _ => {
                let distance = self.value(word);
                let away = self.hidden(word, format!("offset {p}, {distance}"));
                let back = self.hidden(word, format!("sub {word} 0, {distance}"));
                same(self.hidden(word, format!("offset {away}, {back}")))
            }
        };
        self.scope.pointers.push(derived.clone());
        if self.random.one_in(2) { self.look_at(&derived) } else { self.access(0) }
    }

    /// Loads an entry of the constant `@list`.
    pub(super) fn listed(&mut self, position: u64) -> String {
        let list = Pointer::new("@list", 16);
        let entry = self.field(&list, position * u64::from(self.word.bytes()));
        self.hidden(self.word, format!("load.4 {}, {}", self.scope.memory, entry.name))
    }

    pub(super) fn observed_address(&mut self, _: u32) {
        let [p, q] = [(); 2].map(|()| self.pointer());
        self.compare_addresses(&p, &q);
    }

    pub(super) fn compare_addresses(&mut self, p: &Pointer, q: &Pointer) {
        let (word, cond) = (self.word, self.random.pick(&["eq", "ne"]));
        let (a, b) = (&p.name, &q.name);
        match self.random.below(8) {
            0 if a != b => self.line(format!("assume.ne {a}, {b}")),
            1 => self.line(format!("in_range {a}, {word} 1, {word} -1")),
            2 => _ = self.define(Type::I1, format!("cmp.{cond} {a}, {word} 0")),
            3 => {
                let [x, y] = [(); 2].map(|()| self.address_in(p, 1).name);
                self.define(Type::I1, format!("cmp.ult {x}, {y}"));
            }
            6 => self.compare_by_offset(p, q),
            4 | 5 => {
                let promises = "no_capture(0, 1) untouched(0, 1) arguments(none) other(none)";
                self.effect("call", format!("@same, {a}, {b} {promises}"));
            }
            _ => {
                let is_same = self.define(Type::I1, format!("cmp.{cond} {a}, {b}"));
                self.show(&is_same);
            }
        }
    }

    /// Asks whether two addresses are equal without letting the first escape: `p - q` is null.
    pub(super) fn compare_by_offset(&mut self, p: &Pointer, q: &Pointer) {
        let (word, cond) = (self.word, self.random.pick(&["eq", "ne"]));
        let back = self.hidden(word, format!("sub {word} 0, {}", q.name));
        let rest = self.hidden(word, format!("offset {}, {back}", p.name));
        let is_same = self.hidden(Type::I1, format!("cmp.{cond} {rest}, {word} 0"));
        self.show(&is_same);
    }

    /// Accesses at constant offsets from a base that lies far outside the object.
    pub(super) fn far_accesses(&mut self, _: u32) {
        let (word, pointer) = (self.word, self.writable_pointer());
        let far = self.random.pick(&[word.sign_bit(), word.sign_bit(), 1 << 31, 0]);
        let near = self.masked(8);
        let away = self.hidden(word, format!("xor {near}, {}", self.word(far)));
        let base = self.hidden(word, format!("offset {}, {away}", pointer.name));
        let base = self.hidden(word, format!("offset {base}, {word} 8"));
        // The builder would merge two constant offsets.
        let base = self.hidden(word, format!("freeze {base}"));
        for _ in 0..2 + self.random.below(3) {
            let offset = (self.random.next() % 12).wrapping_sub(6).wrapping_sub(far);
            let address = self.hidden(word, format!("offset {base}, {}", self.word(offset)));
            let (address, ty) = (Pointer::new(&address, 1), self.any_integer());
            if self.random.one_in(2) {
                self.load(&address, ty);
            } else {
                let value = self.operand(ty);
                self.store(&address, &value, ty);
            }
        }
    }
}
