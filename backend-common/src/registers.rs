//! Physical and virtual registers, and sets of physical ones.

use std::fmt;
use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

/// A bank of interchangeable registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum RegClass {
    Int,
    /// Floating-point and vector registers.
    Vector,
}

impl RegClass {
    pub const ALL: [RegClass; 2] = [RegClass::Int, RegClass::Vector];

    pub const fn index(self) -> usize {
        self as usize
    }
}

/// A physical register: a class and a hardware number below 32.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PReg(u8);

impl PReg {
    /// One more than the largest [`PReg::index`].
    pub const COUNT: usize = 64;

    pub const fn new(class: RegClass, number: u8) -> PReg {
        assert!(number < 32);
        PReg(class as u8 * 32 + number)
    }

    pub const fn int(number: u8) -> PReg {
        PReg::new(RegClass::Int, number)
    }

    pub const fn vector(number: u8) -> PReg {
        PReg::new(RegClass::Vector, number)
    }

    pub const fn class(self) -> RegClass {
        if self.0 < 32 { RegClass::Int } else { RegClass::Vector }
    }

    /// The hardware's number for this register within its class.
    pub const fn number(self) -> u8 {
        self.0 % 32
    }

    /// A dense index over both classes.
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Debug for PReg {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let prefix = if self.class() == RegClass::Int { 'r' } else { 'x' };
        write!(f, "{prefix}{}", self.number())
    }
}

/// A set of physical registers of any class.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct RegSet(u64);

impl RegSet {
    pub const EMPTY: RegSet = RegSet(0);

    pub const fn of(regs: &[PReg]) -> RegSet {
        let (mut set, mut i) = (RegSet::EMPTY, 0);
        while i < regs.len() {
            set = set.with(regs[i]);
            i += 1;
        }
        set
    }

    /// Every register of `class`.
    pub const fn class(class: RegClass) -> RegSet {
        RegSet((u32::MAX as u64) << (class as u32 * 32))
    }

    pub const fn with(self, reg: PReg) -> RegSet {
        RegSet(self.0 | 1 << reg.0)
    }

    pub const fn without(self, reg: PReg) -> RegSet {
        RegSet(self.0 & !(1 << reg.0))
    }

    pub const fn union(self, other: RegSet) -> RegSet {
        RegSet(self.0 | other.0)
    }

    pub const fn contains(self, reg: PReg) -> bool {
        self.0 >> reg.0 & 1 != 0
    }

    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub const fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    pub fn insert(&mut self, reg: PReg) {
        *self = self.with(reg);
    }

    pub fn remove(&mut self, reg: PReg) {
        *self = self.without(reg);
    }

    /// The members, in order of [`PReg::index`].
    pub fn iter(self) -> impl Iterator<Item = PReg> + Clone {
        crate::bits::ones(self.0).map(|index| PReg(index as u8))
    }
}

impl BitOr for RegSet {
    type Output = RegSet;
    fn bitor(self, other: RegSet) -> RegSet {
        self.union(other)
    }
}

impl BitOrAssign for RegSet {
    fn bitor_assign(&mut self, other: RegSet) {
        self.0 |= other.0;
    }
}

impl BitAnd for RegSet {
    type Output = RegSet;
    fn bitand(self, other: RegSet) -> RegSet {
        RegSet(self.0 & other.0)
    }
}

impl Sub for RegSet {
    type Output = RegSet;
    fn sub(self, other: RegSet) -> RegSet {
        RegSet(self.0 & !other.0)
    }
}

impl FromIterator<PReg> for RegSet {
    fn from_iter<T: IntoIterator<Item = PReg>>(regs: T) -> RegSet {
        regs.into_iter().fold(RegSet::EMPTY, RegSet::with)
    }
}

impl fmt::Debug for RegSet {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}

/// A virtual register. It has one definition, which dominates its uses.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct VReg(pub(crate) u32);

impl VReg {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Debug for VReg {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "v{}", self.0)
    }
}

/// The registers that a target lets the allocator use in one function.
#[derive(Clone, Copy, Debug)]
pub struct RegisterFile<'a> {
    /// The allocatable registers of both classes, the cheapest to encode first.
    /// Fixed operands and clobbers may name others too.
    pub order: &'a [PReg],
    /// The registers that the prologue must save if the function writes them.
    pub callee_saved: RegSet,
    /// Those of them whose first use costs nothing, as where one `push` saves them all.
    pub saved_for_free: RegSet,
}
