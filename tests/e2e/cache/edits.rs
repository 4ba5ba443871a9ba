//! A seeded sequence of edits. After each, the program must print what a model of it computes, and
//! have the bytes that the same bitcode gives without a cache.

use super::{SavedLink, count};
use crate::harness::*;
use crate::random::Random;
use std::fs;

/// One file of the library. Its `apply` calls that of the file before it.
#[derive(Clone)]
struct Module {
    name: String,
    /// In the body of a function that is never inlined.
    factor: u64,
    /// In the body of one that is inlined.
    offset: u64,
    constant: u64,
    /// A static that is read at a constant index and at a variable one.
    table: [u64; 2],
    /// Whether `apply` has a second parameter.
    takes_extra: bool,
    /// Which of two types stands behind a trait object.
    doubles: bool,
    comment_lines: usize,
}

const EDITS: [fn(&mut Vec<Module>, &mut Random); 9] = [
    |modules, random| random.pick(modules).factor = random.below(1000),
    |modules, random| random.pick(modules).offset = random.below(1000),
    |modules, random| random.pick(modules).constant = random.below(1000),
    |modules, random| random.pick(modules).table = [random.below(1000), random.below(1000)],
    |modules, random| random.pick(modules).takes_extra ^= true,
    |modules, random| random.pick(modules).doubles ^= true,
    |modules, random| random.pick(modules).comment_lines += 1,
    |modules, random| modules.insert(random.below(3) as usize, Module::new(random)),
    |modules, random| _ = modules.remove(random.below(3) as usize),
];

impl Module {
    fn new(random: &mut Random) -> Self {
        Self {
            name: format!("m{}", random.below(1 << 30)),
            factor: random.below(1000),
            offset: random.below(1000),
            constant: random.below(1000),
            table: [random.below(1000), random.below(1000)],
            takes_extra: false,
            doubles: false,
            comment_lines: 0,
        }
    }

    fn call(&self, prefix: &str) -> String {
        format!("{prefix}::{}::apply(x{})", self.name, if self.takes_extra { ", 5" } else { "" })
    }

    fn source(&self, before: Option<&Module>) -> String {
        let Self { factor, offset, constant, table, .. } = self;
        let comments = "// A comment.\n".repeat(self.comment_lines);
        let start = before.map_or("x".into(), |before| before.call("crate"));
        let (parameter, extra) = if self.takes_extra { (", y: u64", "y") } else { ("", "0") };
        let step = if self.doubles { "Double" } else { "Keep" };
        format!(
            "{comments}pub const CONSTANT: u64 = {constant};
            static TABLE: [u64; 2] = {table:?};
            #[inline] pub fn shift(x: u64) -> u64 {{ x + {offset} }}
            #[inline(never)] fn scale(x: u64) -> u64 {{ x * {factor} + TABLE[x as usize % 2] }}
            pub fn line() -> u32 {{ std::panic::Location::caller().line() }}
            pub fn apply(x: u64{parameter}) -> u64 {{
                let step: &dyn crate::Step = &crate::{step};
                step.take(scale(shift({start})) + TABLE[0] + CONSTANT + {extra}) % 1000003
            }}"
        )
    }

    fn apply(&self, start: u64) -> u64 {
        let x = start + self.offset;
        let scaled = x * self.factor + self.table[x as usize % 2];
        let sum = scaled + self.table[0] + self.constant + 5 * u64::from(self.takes_extra);
        (sum << u32::from(self.doubles)) % 1000003
    }
}

/// Brings the sources in line with the model, and returns what the program should print.
fn write_sources(project: &Project, modules: &[Module]) -> String {
    let mut library = "pub trait Step { fn take(&self, x: u64) -> u64; }
        pub struct Keep; impl Step for Keep { fn take(&self, x: u64) -> u64 { x } }
        pub struct Double; impl Step for Double { fn take(&self, x: u64) -> u64 { 2 * x } }\n"
        .to_owned();
    let mut main = "fn main() { let x = std::hint::black_box(7);\n".to_owned();
    let (mut expected, mut value) = (String::new(), 7);
    fs::remove_dir_all(project.path("helper/src")).unwrap();
    for (index, module) in modules.iter().enumerate() {
        let (name, call) = (&module.name, module.call("helper"));
        project.write(&format!("helper/src/{name}.rs"), &module.source(modules[..index].last()));
        library += &format!("pub mod {name};\n");
        main += &format!(
            "{{ use helper::{name}::*; println!(\"{{:?}}\", ({call}, shift(CONSTANT), line())); }}\n"
        );
        value = module.apply(value);
        let line = module.comment_lines + 5;
        expected += &format!("{:?}\n", (value, module.constant + module.offset, line));
    }
    project.write("helper/src/lib.rs", &library);
    project.write("src/main.rs", &(main + "}"));
    expected
}

fn follow_edits(profile: &str, seed: u64) {
    let project = Project::with_helper("", "");
    let mut random = Random(seed);
    let mut modules: Vec<_> = (0..4).map(|_| Module::new(&mut random)).collect();
    let mut history = Vec::new();
    // Returns how many functions were compiled.
    let check = |modules: &[Module]| {
        let expected = write_sources(&project, modules);
        let run = format!("run --profile {profile} --timings --save-links saved");
        project.brine(&run).succeeds().prints(&expected);
        let folder = if profile == "dev" { "debug" } else { profile };
        let cached = fs::read(project.built(&format!("{folder}/app"))).unwrap();
        assert!(cached == SavedLink::only_one_in(&project).uncached, "seed {seed}");
        fs::remove_dir_all(project.path("saved")).unwrap();
        count(&project, "functions compiled")
    };

    let all = check(&modules);
    let mut edits = EDITS.to_vec();
    while !edits.is_empty() {
        history.push(modules.clone());
        edits.swap_remove(random.below(edits.len() as u64) as usize)(&mut modules, &mut random);
        assert!(check(&modules) < all);
        if edits.len().is_multiple_of(5) {
            let earlier = random.pick(&mut history);
            assert_eq!(check(earlier), 0, "a revert finds all its code");
        }
    }
}

/// `SEEDS=N` tries N sequences.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("SEEDS").map_or(1, |count| count.parse().expect("a number of sequences"))
}

#[test]
fn in_release() {
    seeds().for_each(|seed| follow_edits("release", 2 * seed));
}

#[test]
fn in_dev() {
    seeds().for_each(|seed| follow_edits("dev", 2 * seed + 1));
}
