//! Random chains of `std::arch` intrinsics, under register pressure.
//!
//! A chain is one function with up to forty variables, all of which are live to its end. Its
//! statements feed them through intrinsics, reinterpretations and casts between widths, with
//! constants, loads, stores, calls, branches and loops in between:
//!
//! ```text
//! for _ in 0..black_box(2) {
//!     v3 = _mm_add_epi64(v3, _mm_packs_epi16(v7, _mm256_castsi256_si128(in_register(v1))));
//! }
//! ```
//!
//! The seed also chooses the features. A chain that needs more than the CPU has is only compiled.

mod catalog;
mod code;

use crate::Case;
use crate::random::Random;
use catalog::{Catalog, Intrinsic, Level, Parameter, Type};
use code::Code;

/// Accesses start below this offset, which leaves room in the runtime's memory for the longest.
const OFFSETS: usize = 640;

#[derive(Clone)]
pub struct Chain {
    seed: u64,
    catalog: &'static Catalog,
    levels: &'static [Level],
    variables: Vec<Type>,
    body: Code,
}

impl Case for Chain {
    const PRELUDE: &'static str = include_str!("../../runtime/intrinsics.rs");

    fn depends_on(_target: &str) -> bool {
        true
    }

    fn exists_for(target: &str) -> bool {
        Catalog::of(target).is_some()
    }

    fn new(seed: u64, target: &str) -> Self {
        let (catalog, mut random) =
            (Catalog::of(target).expect("the target has intrinsics"), Random(seed));
        let levels = &catalog.levels[..=random.below(catalog.levels.len())];
        let constant_odds = random.pick(&[2, 6, 12, 12]);
        let mut writer = Writer { random, catalog, levels, constant_odds, variables: Vec::new() };
        let count = writer.random.pick(&[4, 12, 20, 40]);
        while writer.variables.len() < count {
            let result = writer.intrinsic().result;
            writer.variables.extend(result.filter(|ty| ty.as_tuple().is_none()));
        }
        let mut statements = writer.statements(12, 2);
        statements.extend((0..count).map(|number| writer.variable(number).observed()));
        Chain { seed, catalog, levels, variables: writer.variables, body: Code::Block(statements) }
    }

    fn module(&self, _id: usize) -> String {
        let Chain { seed, catalog: Catalog { detector, .. }, .. } = self;
        let features = Vec::from_iter(self.levels.iter().flat_map(|it| it.features.split(',')));
        let enable =
            format!("#[inline(never)] #[target_feature(enable = {:?})]", features.join(","));
        let tests = features.iter().map(|name| format!("std::arch::{detector}!({name:?})"));
        let can_run = Vec::from_iter(tests).join(" && ");

        let body = self.body.source();
        let mut declarations = String::new();
        for (number, ty) in self.variables.iter().enumerate() {
            let name = format!("v{number}");
            if body.split(|c: char| !c.is_alphanumeric()).any(|word| word == name) {
                declarations += &format!("let mut {name}: {ty} = load(m, {});\n", 16 * number);
            }
        }
        format!(
            "{enable} unsafe extern \"C\" fn in_register<T>(x: T) -> T {{ black_box(x) }}\n\
             {enable} unsafe fn chain(m: *mut u8) {{\n{declarations}{body}}}\n\
             pub unsafe fn run() {{ if {can_run} {{ with_memory({seed}, chain) }} }}\n"
        )
    }

    fn simpler(&self) -> Vec<Self> {
        let with = |body| Chain { body, variables: self.variables.clone(), ..*self };
        self.body.simpler().into_iter().map(with).collect()
    }
}

struct Writer {
    random: Random,
    catalog: &'static Catalog,
    levels: &'static [Level],
    /// One value in this many is a constant. Some chains have many, for the compiler to fold.
    constant_odds: usize,
    variables: Vec<Type>,
}

impl Writer {
    /// Any intrinsic that the features allow. The latest features get a third of the picks besides.
    fn intrinsic(&mut self) -> &'static Intrinsic {
        let first = if self.random.one_in(3) { self.levels.len() - 1 } else { 0 };
        let mut all = self.levels[first..].iter().flat_map(|level| &level.intrinsics);
        let position = self.random.below(all.clone().count());
        all.nth(position).expect("it is below their number")
    }

    fn statements(&mut self, count: usize, nesting: u32) -> Vec<Code> {
        (0..count).map(|_| self.statement(nesting)).collect()
    }

    fn statement(&mut self, nesting: u32) -> Code {
        let block = |this: &mut Self, count| Code::Block(this.statements(count, nesting - 1));
        match self.random.below(16) {
            0 | 1 if nesting > 0 => {
                Code::statement("for _ in 0..black_box(3) {\n$}\n", vec![block(self, 4)])
            }
            2 if nesting > 0 => {
                let parts = vec![self.condition(2), block(self, 2), block(self, 1)];
                Code::statement("if $ != 0 {\n$} else {\n$}\n", parts)
            }
            3 => {
                let ty = self.random.pick(&self.variables);
                let (value, offset) = (self.value(ty, 1), self.random.below(OFFSETS));
                Code::statement(format!("store(m, {offset}, $);\n"), vec![value])
            }
            _ => {
                let intrinsic = self.intrinsic();
                let depth = self.random.pick(&[2, 2, 3]);
                match self.call(intrinsic, depth) {
                    effect if effect.ty().is_none() => effect,
                    value if self.random.one_in(6) => value.observed(),
                    value => self.assignment(value),
                }
            }
        }
    }

    /// Mostly merges the value into a variable, so that neither is lost nor sinks to a constant.
    fn assignment(&mut self, mut value: Code) -> Code {
        let number = self.variable_near(value.ty().expect("it is a value"));
        let ty = self.variables[number];
        if !self.random.one_in(4) {
            let width = &self.catalog.widths[ty.bytes().ilog2() as usize];
            let parts = [self.variable(number), value].map(|part| self.convert(part, width.ty));
            value = Code::expression(width.ty, width.merge, parts.into());
        }
        Code::statement(format!("v{number} = $;\n"), vec![self.convert(value, ty)])
    }

    /// A number that is often zero. Many of the intrinsics that make one leave it in the flags.
    fn condition(&mut self, depth: u32) -> Code {
        let (ty, template) = (Type("u32"), self.random.pick(&["$", "($ & 1)", "($ >> 31)"]));
        Code::expression(ty, template, vec![self.value(ty, depth)])
    }

    /// An expression that is no tuple, or a statement if the intrinsic has no result.
    fn call(&mut self, intrinsic: &Intrinsic, depth: u32) -> Code {
        let mut constants = Vec::new();
        for values in &intrinsic.constants {
            // Most counts of shifts are beyond the lane's width.
            let likely = if self.random.one_in(2) { values.len().min(17) } else { values.len() };
            constants.push(self.random.pick(&values[..likely]).to_string());
        }
        let (mut arguments, mut parts) = (Vec::new(), Vec::new());
        for &parameter in &intrinsic.parameters {
            let (text, ty) = match parameter {
                Parameter::Value(ty) => ("$".into(), Some(ty)),
                Parameter::Indices(ty) => ("small_indices($)".into(), Some(ty)),
                Parameter::Pointer => {
                    let name = intrinsic.name;
                    let align = match ["loadu", "storeu"].iter().any(|it| name.contains(it)) {
                        true => 1,
                        false if name.starts_with('v') => 16,
                        false => 64,
                    };
                    (format!("m.add({}).cast()", self.random.below(OFFSETS) & !(align - 1)), None)
                }
            };
            arguments.push(text);
            parts.extend(ty.map(|ty| self.value(ty, depth - 1)));
        }
        let mut text =
            format!("{}::<{}>({})", intrinsic.name, constants.join(", "), arguments.join(", "));
        text = text.replace("::<>", "");
        let Some(mut ty) = intrinsic.result else { return Code::statement(text + ";\n", parts) };
        if let Some((member, count)) = ty.as_tuple() {
            (text, ty) = (format!("{text}.{}", self.random.below(count)), member);
        }
        if intrinsic.may_make_nan() {
            text = format!("without_nan_{}({text})", ty.0);
        }
        Code::expression(ty, text, parts)
    }

    fn value(&mut self, ty: Type, depth: u32) -> Code {
        if let Some((member, count)) = ty.as_tuple() {
            let members = (0..count).map(|_| self.value(member, 0)).collect();
            return Code::expression(ty, format!("{ty}({})", vec!["$"; count].join(", ")), members);
        }
        let (choice, offset) = (self.random.below(32), self.random.below(OFFSETS));
        let leaf = |text: String| Code::expression(ty, text, Vec::new());
        match choice {
            _ if self.random.one_in(self.constant_odds) => leaf(self.constant(ty)),
            0..3 => leaf(format!("load::<{ty}>(m, {offset})")),
            3..6 => {
                let read = self.random.pick(&["read", "read", "read_volatile"]);
                leaf(format!("m.add({}).cast::<{ty}>().{read}()", offset & !(ty.bytes() - 1)))
            }
            6 => {
                // A wide value in `black_box` would align the frame.
                let is_boxed = ty.bytes() <= 16 && self.random.one_in(3);
                let call = if is_boxed { "black_box($)" } else { "in_register($)" };
                Code::expression(ty, call, vec![self.value(ty, 0)])
            }
            7 => {
                let parts = vec![self.condition(depth), self.value(ty, 0), self.value(ty, 0)];
                Code::expression(ty, "(if $ != 0 { $ } else { $ })", parts)
            }
            _ => {
                let tries = if depth > 0 && choice < 22 { 8 } else { 0 };
                let fits = |it: &&Intrinsic| it.result.is_some_and(|it| it.bytes() == ty.bytes());
                let value = match (0..tries).map(|_| self.intrinsic()).find(fits) {
                    Some(intrinsic) => self.call(intrinsic, depth),
                    None => {
                        let number = self.variable_near(ty);
                        self.variable(number)
                    }
                };
                self.convert(value, ty)
            }
        }
    }

    /// Lanes that are all alike or all different, and often at the edges of their range.
    fn constant(&mut self, ty: Type) -> String {
        let bytes = self.random.pick(&[1, 2, 4, 8]).min(ty.bytes());
        let (bits, count) = (8 * bytes, ty.bytes() / bytes);
        let is_splat = self.random.one_in(2);
        let lane = |_| {
            let (any, sign) = (self.random.bits(), 1 << (bits - 1));
            let lane = self.random.pick(&[0, u64::MAX, 1, sign, sign - 1, any % 40, any, any]);
            format!("{:#x}", lane & u64::MAX >> (64 - bits))
        };
        let lanes = Vec::from_iter((0..if is_splat { 1 } else { count }).map(lane)).join(", ");
        let repeat = if is_splat { format!("; {count}") } else { String::new() };
        format!("const {{ transmute::<[u{bits}; {count}], {ty}>([{lanes}{repeat}]) }}")
    }

    fn variable(&self, number: usize) -> Code {
        Code::expression(self.variables[number], format!("v{number}"), Vec::new())
    }

    /// The number of a variable, most likely of one that has the size of `ty`.
    fn variable_near(&mut self, ty: Type) -> usize {
        let mut number = self.random.below(self.variables.len());
        for _ in 0..3 {
            if self.variables[number].bytes() != ty.bytes() {
                number = self.random.below(self.variables.len());
            }
        }
        number
    }

    /// Reinterprets a value, and casts it from width to width if the sizes differ.
    fn convert(&mut self, mut value: Code, to: Type) -> Code {
        let from = value.ty().expect("it is a value");
        let [mut at, goal] = [from, to].map(|ty| ty.bytes().ilog2() as usize);
        let widths = self.catalog.widths;
        while at != goal {
            let mut parts = vec![reinterpret(value, widths[at].ty)];
            let next = if at < goal { at + 1 } else { at - 1 };
            let casts = if at < goal { widths[next].widen } else { widths[at].narrow };
            let template = self.random.pick(casts);
            parts.extend(template.matches('$').skip(1).map(|_| self.value(widths[at].ty, 0)));
            (value, at) = (Code::expression(widths[next].ty, template, parts), next);
        }
        reinterpret(value, to)
    }
}

fn reinterpret(value: Code, to: Type) -> Code {
    match value.ty() == Some(to) {
        true => value,
        false => Code::expression(to, format!("transmute::<_, {to}>($)"), vec![value]),
    }
}
