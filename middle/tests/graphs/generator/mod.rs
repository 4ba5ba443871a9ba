//! Writes random functions as text, which the parser takes without simplifying anything.
//!
//! Rules fire on coincidences, so operands are mostly recent values, one type prevails, constants
//! come from a small pool that the arguments are drawn from too, and each program uses only a few
//! of the [`SHAPES`]. A program need not be defined on every input: the interpreter finds out.

mod aggregates;
mod array_loops;
mod calls;
mod control;
mod expressions;
mod functions;
mod indexing;
mod large_values;
mod lives;
mod memory;
mod parameters;
mod pointers;
mod random;
mod recurrences;
mod switches;
mod unrolling;
mod vectors;

pub use array_loops::ArrayLoop;
pub use random::Random;

use brine_middle::Type;
use functions::{Interface, Kind};
use pointers::Pointer;
use std::fmt::Write;

/// Every pointer leads to at least this many bytes.
const OBJECT_SIZE: u64 = 32;
const CONDITIONS: [&str; 12] =
    ["eq", "ne", "eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"];

/// Writes a statement, in which others nest at most as deep as the number says.
type Shape = fn(&mut Generator, u32);

/// Each with the kinds of parameter that it does most with.
const SHAPES: &[(Shape, &[Kind])] = &[
    (Generator::choice, &[]),
    (Generator::early_exit, &[]),
    (Generator::joined_tests, &[]),
    (Generator::repetition, &[]),
    (Generator::guarded_loop, &[Kind::Readable, Kind::Owned]),
    (Generator::stepping_loop, &[]),
    (Generator::indexed_loop, &[]),
    (Generator::indexed_loop, &[Kind::Exclusive]),
    (Generator::access, &[Kind::Owned, Kind::Shared, Kind::Result]),
    (Generator::accesses_around, &[]),
    (Generator::accesses_around, &[Kind::Exclusive]),
    (Generator::bulk_access, &[Kind::Shared, Kind::Result]),
    (Generator::sparse_copy, &[]),
    (Generator::ordered_access, &[]),
    (Generator::far_accesses, &[]),
    (Generator::scoped_slot, &[]),
    (Generator::allocation, &[]),
    (Generator::revived_slot, &[]),
    (Generator::partly_ended_slots, &[]),
    (Generator::carried_slot, &[]),
    (Generator::temporary, &[Kind::Result]),
    (Generator::repeated_elements, &[]),
    (Generator::changed_on_the_move, &[]),
    (Generator::copied_parameter, &[Kind::Owned, Kind::Shared]),
    (Generator::local_copy, &[Kind::Shared, Kind::Optional]),
    (Generator::moved_enum, &[Kind::Optional, Kind::Result]),
    (Generator::packed_word, &[]),
    (Generator::rejoined_bytes, &[]),
    (Generator::derived_pointer, &[]),
    (Generator::observed_address, &[]),
    (Generator::call, &[]),
    (Generator::invoke, &[]),
    (Generator::twin_calls, &[]),
    (Generator::release, &[Kind::Readable, Kind::Owned]),
    (Generator::vector_code, &[]),
    (Generator::table_switch, &[]),
    (Generator::state_machine, &[]),
    (Generator::polynomial_sum, &[]),
    (Generator::total_in_memory, &[Kind::Exclusive, Kind::Result]),
    (Generator::prefix_sum, &[Kind::Exclusive]),
    (Generator::power, &[]),
    (Generator::automaton, &[]),
    (Generator::spent_variable, &[]),
    (Generator::narrow_counter, &[]),
    (Generator::redundancy_check, &[]),
    (Generator::like_fields, &[Kind::Exclusive, Kind::Shared]),
    (Generator::inclusive_range, &[]),
    (Generator::best_element, &[]),
    (Generator::ring_index, &[]),
    (Generator::steady_divisor, &[]),
    (Generator::triangle, &[]),
    (Generator::least_field, &[]),
    (Generator::chain_of_tests, &[]),
    (|generator, _| generator.hint(), &[]),
];

/// What the code at one point can use.
#[derive(Clone, Default)]
struct Scope {
    block: String,
    memory: String,
    values: Vec<(String, Type)>,
    pointers: Vec<Pointer>,
}

pub struct Generator {
    pub random: Random,
    // The program's taste.
    word: Type,
    main_type: Type,
    pool: Vec<u64>,
    likes_extremes: bool,
    shapes: Vec<(Shape, &'static [Kind])>,
    /// Out of eight: how many statements are shapes, and how many operators have flags.
    shape_share: u64,
    flag_share: u64,
    /// One constant in so many is poison.
    poison_rarity: u64,
    has_vectors: bool,
    no_builtins: bool,
    /// Those of `@g` and then of `@f`, once they have been begun.
    interfaces: Vec<Interface>,
    // The function that is being written.
    text: String,
    scope: Scope,
    names: u32,
    /// The alignment of each.
    slots: Vec<u64>,
    /// The names of those that are larger than other objects.
    large_slots: Vec<String>,
    /// Parameters that only hints and results name.
    spare_params: Vec<(String, Type)>,
    /// Most phases leave a loop alone if it has calls, so in some there are none.
    is_quiet: bool,
}

impl Generator {
    pub fn new(seed: u64) -> Generator {
        let mut random = Random::new(seed);
        let word = random.pick(&[Type::I64, Type::I64, Type::I32]);
        let pool = (0..3).map(|_| random.next() >> random.pick(&[0, 32, 56, 60, 61, 62])).collect();
        let shapes = (0..random.pick(&[1, 2, 3, 4, 6, 12])).map(|_| random.pick(SHAPES)).collect();
        Generator {
            word,
            main_type: random.pick(&[Type::I8, Type::I8, Type::I16, Type::I32, word, word, word]),
            pool,
            likes_extremes: random.one_in(5),
            shapes,
            shape_share: random.pick(&[0, 2, 4, 4, 6, 6, 7, 8]),
            flag_share: random.pick(&[0, 1, 1, 3]),
            poison_rarity: random.pick(&[20, 200, 1000, 1000]),
            has_vectors: !random.one_in(3),
            no_builtins: random.one_in(8),
            random,
            interfaces: Vec::new(),
            text: String::new(),
            scope: Scope::default(),
            names: 0,
            slots: Vec::new(),
            large_slots: Vec::new(),
            spare_params: Vec::new(),
            is_quiet: false,
        }
    }

    fn line(&mut self, text: String) {
        _ = writeln!(self.text, "  {text}");
    }

    fn fresh(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn begin(&mut self, block: String, from: &[String]) {
        let from =
            if from.is_empty() { String::new() } else { format!(" from {}", from.join(", ")) };
        _ = writeln!(self.text, "{block}:{from}");
        self.scope.block = block;
    }

    /// Writes a node that no random operand will name.
    fn hidden(&mut self, ty: Type, node: String) -> String {
        let name = self.fresh("%v");
        self.line(format!("{name}: {ty} = {node}"));
        name
    }

    fn define(&mut self, ty: Type, node: String) -> String {
        let name = self.hidden(ty, node);
        self.scope.values.push((name.clone(), ty));
        name
    }

    /// A constant word.
    fn word(&self, bits: u64) -> String {
        format!("{} {}", self.word, bits & self.word.mask())
    }

    fn effect_without_memory(&mut self, node: String) {
        self.scope.memory = self.fresh("%m");
        self.line(format!("{} = {node}", self.scope.memory));
    }

    fn effect(&mut self, op: &str, rest: String) {
        self.effect_without_memory(format!("{op} {}, {rest}", self.scope.memory));
    }

    /// Ends the block with a terminator that takes only the memory.
    fn end(&mut self, op: &str) {
        self.line(format!("{op} {}", self.scope.memory));
    }

    fn statements(&mut self, count: u64, depth: u32) {
        for _ in 0..count {
            if self.random.next() % 8 >= self.shape_share {
                let ty = if self.random.one_in(4) { Type::I1 } else { self.integer_type() };
                self.expression(ty);
            } else if depth == 0 || self.random.one_in(6) {
                self.access(0);
            } else {
                let (shape, _) = self.shapes[self.random.next() as usize % self.shapes.len()];
                shape(self, depth - 1);
            }
        }
    }

    fn block_of_statements(&mut self, depth: u32) {
        let count = self.random.pick(&[0, 0, 1, 1, 2, 3]);
        let first = self.scope.values.len();
        self.statements(count, depth);
        self.show_from(first, 2);
    }

    /// Makes values observable from the given one on, except once in `chances` times.
    fn show_from(&mut self, first: usize, chances: u64) {
        let values: Vec<_> = self.scope.values[first..].iter().map(|it| it.0.clone()).collect();
        if !values.is_empty() && !self.is_quiet && !self.random.one_in(chances) {
            self.show(&values.join(", "));
        }
    }

    fn show(&mut self, values: &str) {
        self.effect("call", format!("@show, {values} nounwind arguments(none) other(none)"));
    }
}
