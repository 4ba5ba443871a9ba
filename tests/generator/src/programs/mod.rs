//! Random programs, made by filling the holes of templates with more templates.

mod holes;
mod templates;
mod tree;
mod types;

use crate::random::Random;
use crate::{Case, word_bits};
use holes::Instance;
use templates::*;
use tree::Tree;
use types::{FLOATS, INTEGERS, Type};

/// The templates to fill in one case. After that, only the simplest are used.
const BUDGET: usize = 45;
const MAX_NESTING: usize = 3;

const MEMORY: &[&[&str]] = &[
    PARTLY_WRITTEN,
    COMPARED_ADDRESSES,
    WRAPPING_POINTERS,
    FIXED_ADDRESSES,
    EXPOSED,
    BORROWED_STATICS,
    OVER_ALIGNED,
];
const PROMISES: &[&[&str]] = &[CHECKED, CHECKED, HINTS, HINTS, LAST_WORDS];

/// A function that is well defined and ends.
#[derive(Clone)]
pub struct Program {
    body: Tree,
    /// How many pages at a fixed address it uses.
    pages: usize,
}

impl Case for Program {
    const PRELUDE: &'static str = include_str!("../../runtime/programs.rs");

    fn new(seed: u64, target: &str) -> Self {
        let mut generator = Generator::new(Random(seed), word_bits(target));
        let mut body = Tree::default();
        while generator.budget > 0 {
            body = body.child(generator.statement());
        }
        Self { body: generator.scope.enclose(body), pages: generator.pages }
    }

    fn module(&self, _id: usize) -> String {
        format!("pub unsafe fn run() {{\nprepare({});{}\n}}\n", self.pages, self.body.source())
    }

    fn simpler(&self) -> Vec<Self> {
        let bodies = self.body.simpler(&self.body.source());
        bodies.into_iter().map(|body| Self { body, ..*self }).collect()
    }
}

struct Generator {
    random: Random,
    word_bits: usize,
    /// A case keeps to a few types, so that its values meet.
    integers: Vec<Type>,
    float: Type,
    /// Too large for registers.
    large: Type,
    types: Vec<Type>,
    length: usize,
    budget: usize,
    nesting: usize,
    /// How many more layers the current expression may have.
    depth: usize,
    names: usize,
    pages: usize,
    may_panic: bool,
    scope: Scope,
}

/// What the holes of one function can use.
#[derive(Default)]
struct Scope {
    /// Variables at the top of the function, added whenever a place is lacking.
    declared: Vec<(Variable, Tree)>,
    bound: Vec<Variable>,
    /// The owners that are borrowed.
    borrowed: Vec<usize>,
    labels: Vec<String>,
}

#[derive(Clone)]
struct Variable {
    place: String,
    ty: Type,
    /// Equal for variables that may overlap.
    owner: usize,
    is_writable: bool,
}

impl Scope {
    /// Declares the variables before `body`, and notes their values after it.
    fn enclose(self, body: Tree) -> Tree {
        let (mut start, mut end) = (Tree::default(), Tree::default());
        for (Variable { place, ty, .. }, value) in self.declared {
            let line = Tree::of(format!("\nlet mut {place}: {ty} = ")).child(value).text(";");
            end = end.child(Tree::of(format!("\nnote({place}.digest());")).or(""));
            start = start.child(Tree { declares: Some(place), ..line.or("") });
        }
        start.child(body).child(end)
    }
}

impl Generator {
    fn new(mut random: Random, word_bits: usize) -> Self {
        let integers = vec![Type::Named(random.pick(INTEGERS)), Type::Named(random.pick(INTEGERS))];
        let float = Type::Named(random.pick(FLOATS));
        let leaves = [&integers[..], &integers[..], std::slice::from_ref(&float)].concat();
        let mut types = vec![Type::random(&mut random, &leaves, 2)];
        types.push(Type::random(&mut random, &leaves, 1));
        types.extend(types[0].fields().first().cloned());
        types.push(integers[0].clone());
        let large = Type::large(&mut random, &integers, word_bits);
        if random.one_in(4) {
            let small = integers[1].clone();
            let enums = [("Option", vec![large.clone()]), ("Choice", vec![large.clone(), small])];
            let (name, payloads) = random.pick(&enums);
            types.push(Type::Generic(name, payloads));
        }
        Self {
            length: random.pick(&[2, 3, 4, 7, 8, 16, 19, 37, 37, 70, 133]),
            random,
            word_bits,
            integers,
            float,
            large,
            types,
            budget: BUDGET,
            nesting: 0,
            depth: 0,
            names: 0,
            pages: 0,
            may_panic: false,
            scope: Scope::default(),
        }
    }

    fn fresh(&mut self) -> usize {
        self.names += 1;
        self.names
    }

    fn block(&mut self) -> Tree {
        self.nesting += 1;
        let count = if self.budget == 0 { 1 } else { 1 + self.random.below(3) };
        let block = (0..count).fold(Tree::default(), |block, _| block.child(self.statement()));
        self.nesting -= 1;
        block.text(format!("\n{}", "    ".repeat(self.nesting)))
    }

    fn statement(&mut self) -> Tree {
        let may_nest = self.budget > 0 && self.nesting < MAX_NESTING;
        let choices = match self.random.below(29) {
            0..3 if may_nest => NESTED,
            3 | 4 if may_nest => LOOPS,
            5..8 if may_nest => CALLS,
            8 if may_nest => RECURSION,
            9 | 10 if may_nest => KERNELS,
            11 | 12 if self.budget > 0 => SLICES,
            13..16 if !self.scope.labels.is_empty() => JUMPS,
            16 | 17 if self.may_panic => PANICKING,
            20..25 if may_nest => self.random.pick(MEMORY),
            // These make hundreds of calls or start a process, so few loops may be around them.
            25..29 if may_nest && self.nesting < 2 => self.random.pick(PROMISES),
            _ => SIMPLE,
        };
        self.budget = self.budget.saturating_sub(1);
        let outer_depth = std::mem::replace(&mut self.depth, 1 + self.random.below(3));
        let statement = self.fill_one_of(choices, Instance::default());
        self.depth = outer_depth;
        Tree::of(format!("\n{}", "    ".repeat(self.nesting))).child(statement).or("")
    }

    fn expression(&mut self, ty: &Type) -> Tree {
        if self.depth == 0 || self.budget == 0 || self.random.one_in(4) {
            return self.leaf(ty).or(ty.simplest());
        }
        self.budget -= 1;
        self.depth -= 1;
        let choices = match ty {
            _ if self.nesting < MAX_NESTING && self.random.one_in(6) => Some(ANY),
            _ if ty.is_among(INTEGERS) && self.may_panic && self.random.one_in(5) => {
                Some(PANICKING_INTEGER)
            }
            _ if ty.is_among(INTEGERS) => Some(INTEGER),
            _ if ty.is_among(FLOATS) => Some(FLOAT),
            Type::Named("bool") => Some(BOOL),
            _ => None,
        };
        let tree = match choices {
            Some(choices) => self.fill_one_of(choices, Instance::of(ty)),
            None if self.random.one_in(2) => self.leaf(ty),
            None => self.construct(ty),
        };
        self.depth += 1;
        tree.or(ty.simplest())
    }

    /// Arithmetic on the numbers that were bound last, with no call, load or panic of its own.
    fn lane(&mut self, ty: &Type) -> Tree {
        if self.depth > 0 && !self.random.one_in(4) {
            self.depth -= 1;
            let choices = if ty.is_among(FLOATS) { FLOAT_LANE } else { INTEGER_LANE };
            let tree = self.fill_one_of(choices, Instance::of(ty));
            self.depth += 1;
            return tree.or(ty.simplest());
        }
        let is_number = |variable: &&Variable| {
            (variable.ty.is_among(INTEGERS) || variable.ty.is_among(FLOATS))
                && !self.scope.borrowed.contains(&variable.owner)
        };
        let recent: Vec<_> = self.scope.bound.iter().rev().filter(is_number).take(3).collect();
        let text = if recent.is_empty() || self.random.one_in(4) {
            ty.literal(&mut self.random, self.word_bits).expect("a number")
        } else {
            let among = 1 + self.random.below(recent.len());
            format!("({} as {ty})", self.random.pick(&recent[..among]).place)
        };
        Tree::of(text).or(ty.simplest())
    }

    fn leaf(&mut self, ty: &Type) -> Tree {
        let variables = self.variables(ty, false);
        if variables.is_empty() || self.random.one_in(6) {
            return self.construct(ty);
        }
        // Often the innermost, which is what the enclosing template is about.
        let skipped = if self.random.one_in(2) { variables.len() - 1 } else { 0 };
        let variable = self.random.pick(&variables[skipped..]);
        let place = self.project(Tree::of(variable.place), &variable.ty, ty);
        // The braces copy the value, so that nothing borrows or captures the place for longer.
        if ty.is_copy() { Tree::of("({").child(place).text("})") } else { place.text(".clone()") }
    }

    fn construct(&mut self, ty: &Type) -> Tree {
        if let Some(literal) = ty.literal(&mut self.random, self.word_bits) {
            let is_known = self.random.one_in(3);
            return Tree::of(if is_known { literal } else { format!("black_box({literal})") });
        }
        let choices = match ty {
            Type::Array(element, length) if *length <= 4 && !self.random.one_in(4) => {
                let list = (0..*length)
                    .fold(Tree::of("["), |list, _| list.child(self.expression(element)).text(", "));
                return list.text("]");
            }
            Type::Array(element, _) if element.is_among(INTEGERS) || element.is_among(FLOATS) => {
                self.random.pick(&[NUMBER_ARRAY, NUMBER_ARRAY, NUMBER_ARRAY, COPY_ARRAY, ARRAY])
            }
            Type::Array(element, _) if element.is_copy() => COPY_ARRAY,
            Type::Array(..) => ARRAY,
            Type::Named(name) | Type::Generic(name, _) => constructors(name),
        };
        self.fill_one_of(choices, Instance::of(ty))
    }

    /// The usable variables that hold a `ty`.
    fn variables(&self, ty: &Type, to_write: bool) -> Vec<Variable> {
        let all = self.scope.declared.iter().map(|(variable, _)| variable).chain(&self.scope.bound);
        all.filter(|variable| variable.ty.contains(ty) && (variable.is_writable || !to_write))
            .filter(|variable| !self.scope.borrowed.contains(&variable.owner))
            .cloned()
            .collect()
    }

    /// A writable place, and its owner.
    fn place(&mut self, ty: &Type) -> (Tree, usize) {
        let variables = self.variables(ty, true);
        let variable = if variables.len() <= usize::from(self.random.one_in(4)) {
            self.declare(ty)
        } else {
            self.random.pick(&variables)
        };
        (self.project(Tree::of(variable.place), &variable.ty, ty), variable.owner)
    }

    fn declare(&mut self, wanted: &Type) -> Variable {
        let mut types: Vec<_> = self.types.iter().filter(|ty| ty.contains(wanted)).collect();
        types.push(wanted);
        let ty = self.random.pick(&types).clone();
        let (scope, depth) = (std::mem::take(&mut self.scope), std::mem::take(&mut self.depth));
        let value = self.expression(&ty);
        (self.scope, self.depth) = (scope, depth);
        let owner = self.fresh();
        let variable = Variable { place: format!("v{owner}"), ty, owner, is_writable: true };
        self.scope.declared.push((variable.clone(), value));
        variable
    }

    /// Goes from a place of type `ty` to a `wanted` inside it.
    fn project(&mut self, place: Tree, ty: &Type, wanted: &Type) -> Tree {
        if ty == wanted {
            return place;
        }
        let fields: Vec<_> =
            ty.fields().iter().enumerate().filter(|(_, field)| field.contains(wanted)).collect();
        let (index, field) = self.random.pick(&fields);
        let place = match ty {
            Type::Array(_, length) if self.depth > 0 && self.random.one_in(3) => {
                self.depth -= 1;
                let index = self.expression(&self.integers[0].clone());
                self.depth += 1;
                place.text("[").child(index).text(format!(" as usize % {length}]"))
            }
            Type::Array(_, length) => place.text(format!("[{}]", self.random.below(*length))),
            Type::Generic("Box", _) => Tree::of("(*").child(place).text(")"),
            _ => place.text(format!(".{index}")),
        };
        self.project(place, field, wanted)
    }
}
