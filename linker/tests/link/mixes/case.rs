//! A random case: up to two shared libraries and a program, over a handful of names so that the
//! inputs often compete for them.

use super::objects::{Access, Definition, Object, Symbol, start_file};
use super::random::Random;
use crate::sandbox::Sandbox;
use object::elf;
use std::fmt;

const NAMES: &[&str] = &["f0", "f1", "f2", "g0", "v0", "v1", "t0", "__wrap_f0"];
const PATTERNS: &[&str] = &["f0", "f1", "g0", "v0", "f*", "f[12]", "?0", "v*", "t*", "*"];
const VERSIONS: [&str; 2] = ["V1", "V2"];

pub struct Case {
    /// Each output's name, and the arguments for it. The last is `program`.
    pub links: Vec<(String, String)>,
    files: Vec<(String, File)>,
    random: Random,
    object_count: u32,
}

enum File {
    Object(Object),
    Archive(Vec<Object>),
    Text(String),
}

/// What the inputs of one link may assume.
#[derive(Clone, Copy)]
struct Setting {
    is_shared: bool,
    is_fixed: bool,
    has_versions: bool,
    wraps: bool,
    is_in_archive: bool,
}

impl Case {
    pub fn new(seed: u64) -> Self {
        let (links, files) = Default::default();
        let mut case = Self { links, files, random: Random(seed), object_count: 0 };
        for number in 0..case.random.pick(&[0, 1, 1, 1, 2, 2]) {
            case.add_link(format!("lib{number}.so"), true);
        }
        case.add_link("program".into(), false);
        case
    }

    pub fn write_inputs(&self, sandbox: &Sandbox) {
        sandbox.write("start.o", start_file());
        for (name, file) in &self.files {
            match file {
                File::Object(object) => sandbox.write(name, object.bytes()),
                File::Archive(members) => sandbox.write(name, archive(members)),
                File::Text(text) => sandbox.write(name, text),
            }
        }
    }

    fn add_link(&mut self, output: String, is_shared: bool) {
        let random = &mut self.random;
        let setting = Setting {
            is_shared,
            is_fixed: !is_shared && random.one_in(2),
            has_versions: random.one_in(if is_shared { 2 } else { 6 }),
            wraps: random.one_in(5),
            is_in_archive: false,
        };
        let mut inputs: Vec<_> = (0..2 + random.below(3)).map(|_| self.input(setting)).collect();
        for (library, _) in &self.links {
            let mode = self.random.pick(&["--as-needed", "--no-as-needed"]);
            if !self.random.one_in(if is_shared { 2 } else { 8 }) {
                inputs.insert(self.random.below(inputs.len() + 1), format!("{mode} -l:{library}"));
            }
        }
        if !self.random.one_in(if is_shared { 2 } else { 8 }) {
            let members = NAMES.iter().map(|name| self.fallback(name)).collect();
            inputs.push(self.add_file("a", File::Archive(members)));
        }
        let loader = "--dynamic-linker /lib64/ld-linux-x86-64.so.2";
        let kind = match setting {
            Setting { is_shared: true, .. } => format!("-shared -soname {output}"),
            Setting { is_fixed: false, .. } => format!("-pie {loader} %/start.o"),
            _ if inputs.iter().any(|input| input.contains("-l:")) => format!("{loader} %/start.o"),
            _ => "%/start.o".into(),
        };
        let options = self.options(setting).join(" ");
        self.links.push((output, format!("{kind} {options} {}", inputs.join(" "))));
    }

    fn options(&mut self, setting: Setting) -> Vec<String> {
        let (name, pattern) = (self.random.pick(NAMES), self.random.pick(PATTERNS));
        let symbolic = ["", "-functions", "-non-weak", "-non-weak-functions"];
        let mut options = vec!["--undefined-version".to_owned()];
        options.extend(setting.wraps.then(|| "--wrap=f0".into()));
        options.extend((!self.random.one_in(8)).then(|| "--allow-multiple-definition".into()));
        let aliases = ["f2=f1", "f2=f0", "g0=f1", "v1=v0"];
        for (odds, option) in [
            (2, "--gc-sections".into()),
            (4, format!("-Bsymbolic{}", self.random.pick(&symbolic))),
            (5, "--export-dynamic".into()),
            (8, format!("--export-dynamic-symbol={pattern}")),
            (8, "--exclude-libs=ALL".into()),
            (8, format!("-u {name}")),
            (8, format!("--defsym={}", self.random.pick(&aliases))),
            (4, "--allow-shlib-undefined".into()),
            (20, "--no-allow-shlib-undefined".into()),
            (20, "-z defs".into()),
            (20, "-z nocopyreloc".into()),
            (20, "-z nodynamic-undefined-weak".into()),
            (20, "-z dynamic-undefined-weak".into()),
            (4, "-z now".into()),
        ] {
            options.extend(self.random.one_in(odds).then_some(option));
        }
        let mut scripts = Vec::new();
        if self.random.one_in(8) {
            scripts.push(("dynamic-list", format!("{{ {} {name}; }};", self.patterns())));
        }
        if setting.has_versions {
            let [first, second] = VERSIONS.map(|version| format!("{version} {}", self.block()));
            scripts.push(("version-script", format!("{first}; {second} V1;")));
        }
        if self.random.one_in(6) {
            scripts.push(("version-script", self.block() + ";"));
        }
        for (option, text) in scripts {
            options.push(format!("--{option}={}", self.add_file("txt", File::Text(text))));
        }
        options
    }

    fn patterns(&mut self) -> String {
        (0..self.random.below(4)).map(|_| format!("{}; ", self.random.pick(PATTERNS))).collect()
    }

    fn block(&mut self) -> String {
        let local = self.random.one_in(3).then(|| format!("local: {}", self.patterns()));
        format!("{{ global: {}{}}}", self.patterns(), local.unwrap_or_default())
    }

    fn input(&mut self, setting: Setting) -> String {
        if !self.random.one_in(3) {
            let object = self.object(setting);
            return self.add_file("o", File::Object(object));
        }
        let setting = Setting { is_in_archive: true, ..setting };
        let members = (0..1 + self.random.below(3)).map(|_| self.object(setting)).collect();
        let path = self.add_file("a", File::Archive(members));
        if self.random.one_in(6) {
            format!("--whole-archive {path} --no-whole-archive")
        } else {
            path
        }
    }

    fn add_file(&mut self, extension: &str, file: File) -> String {
        let name = format!("{}.{extension}", self.files.len());
        self.files.push((name.clone(), file));
        format!("%/{name}")
    }

    fn numbered(&mut self, symbols: Vec<Symbol>) -> Object {
        self.object_count += 1;
        Object { number: self.object_count, symbols }
    }

    /// Defines one name, so that fewer links fail.
    fn fallback(&mut self, name: &'static str) -> Object {
        let definition = Some(Definition::Plain);
        self.numbered(vec![Symbol { name, definition, binding: 1, visibility: 0, access: None }])
    }

    fn object(&mut self, setting: Setting) -> Object {
        let mut names: Vec<_> = NAMES.iter().copied().filter(|_| self.random.one_in(3)).collect();
        if self.random.one_in(2) {
            names.reverse();
        }
        let mut symbols: Vec<_> =
            names.into_iter().map(|name| self.symbol(name, setting)).collect();
        // No assembler would define a name twice.
        let is_aliased = |it: &&mut Symbol| matches!(it.definition, Some(Definition::Aliased(_)));
        if let [first, second] = &mut symbols.iter_mut().filter(is_aliased).collect::<Vec<_>>()[..]
            && first.definition == second.definition
        {
            second.definition = Some(Definition::Plain);
        }
        let uses_version = !self.links.is_empty() && self.random.one_in(16);
        let extra = [
            (setting.wraps && self.random.one_in(3)).then_some("__real_f0"),
            uses_version.then(|| self.random.pick(&["f1@V1", "f1@V2", "g0@V2"])),
        ];
        for name in extra.into_iter().flatten() {
            let access = Some(self.random.pick(&[Access::Table, Access::Call]));
            symbols.push(Symbol { name, definition: None, binding: 1, visibility: 0, access });
        }
        self.numbered(symbols)
    }

    fn symbol(&mut self, name: &'static str, setting: Setting) -> Symbol {
        let random = &mut self.random;
        let mut symbol = Symbol {
            name,
            definition: random.one_in(2).then_some(Definition::Plain),
            binding: if random.one_in(3) { elf::STB_WEAK } else { elf::STB_GLOBAL },
            visibility: match random.below(20) {
                0 => elf::STV_HIDDEN,
                1 => elf::STV_PROTECTED,
                _ => elf::STV_DEFAULT,
            },
            access: None,
        };
        let kind = symbol.kind();
        if symbol.definition.is_some() {
            match random.below(8) {
                // lld lets a common symbol keep the version that a library gives the name.
                0 if name == "v0" && self.links.is_empty() => {
                    (symbol.definition, symbol.binding) = (Some(Definition::Common), 1);
                }
                1 if name == "v1" => symbol.binding = elf::STB_GNU_UNIQUE,
                2 => (symbol.definition, symbol.binding) = (Some(Definition::Grouped), 2),
                3..7 if setting.has_versions && matches!(name, "f1" | "f2") => {
                    // lld takes a default version even from a member that it does not extract.
                    let last = if setting.is_in_archive { "f1@V1" } else { "f1@@V2" };
                    let alias = random.pick(&["f1@V1", "f1@V2", last]);
                    symbol.definition = Some(Definition::Aliased(alias));
                }
                _ => {}
            }
            // lld gives a wrapped definition the binding of the reference to `__real_f0`.
            if setting.wraps && name == "f0" {
                symbol.binding = elf::STB_GLOBAL;
            }
        } else if kind == elf::STT_TLS {
            // An absent thread-local has no address that code could test.
            symbol.binding = elf::STB_GLOBAL;
        } else if symbol.visibility != elf::STV_DEFAULT && !self.links.is_empty() {
            // If a library has the name, lld lets such a reference undo the strong ones if it is
            // weak, and gives the program's definition the library's version if it is protected.
            (symbol.binding, symbol.visibility) = (elf::STB_GLOBAL, elf::STV_HIDDEN);
        } else if setting.wraps && setting.is_in_archive && name == "__wrap_f0" {
            // In lld, a weak reference from a late member makes the wrapper optional.
            symbol.binding = elf::STB_GLOBAL;
        }
        let is_present = symbol.definition.is_some() || symbol.binding == elf::STB_GLOBAL;
        let mut accesses = vec![Access::Table, Access::Table, Access::Pointer, Access::Dead];
        accesses.extend((is_present && kind == elf::STT_FUNC).then_some(Access::Call));
        let may_be_direct = is_present && (!setting.is_shared || random.one_in(8));
        accesses.extend(may_be_direct.then_some(Access::Relative));
        accesses.extend(setting.is_fixed.then_some(Access::Absolute));
        symbol.access = (!random.one_in(6)).then(|| random.pick(&accesses));
        symbol
    }
}

/// It has no index, which both linkers can do without.
fn archive(members: &[Object]) -> Vec<u8> {
    let mut out = b"!<arch>\n".to_vec();
    for member in members {
        let (name, bytes) = (format!("m{}.o/", member.number), member.bytes());
        out.extend(
            format!("{name:<16}{:<12}{:<6}{:<6}{:<8}{:<10}`\n", 0, 0, 0, 644, bytes.len()).bytes(),
        );
        out.extend(bytes);
        out.resize(out.len().next_multiple_of(2), b'\n');
    }
    out
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.links.iter().try_for_each(|(output, line)| writeln!(f, "  {output}: {line}"))?;
        for (name, file) in &self.files {
            let objects = match file {
                File::Object(object) => std::slice::from_ref(object),
                File::Archive(members) => members,
                File::Text(text) => {
                    writeln!(f, "  {name}: {text}")?;
                    continue;
                }
            };
            write!(f, "  {name}:")?;
            for object in objects {
                let symbols: Vec<_> = object.symbols.iter().map(Symbol::to_string).collect();
                write!(f, " {:#x}[{}]", object.number, symbols.join(", "))?;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}

impl fmt::Display for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let binding = match self.binding {
            elf::STB_GLOBAL => "",
            elf::STB_WEAK => "weak ",
            _ => "unique ",
        };
        let visibility = ["", "internal ", "hidden ", "protected "][usize::from(self.visibility)];
        write!(f, "{binding}{visibility}{}", self.name)?;
        self.definition.iter().try_for_each(|definition| write!(f, "={definition:?}"))?;
        self.access.iter().try_for_each(|access| write!(f, " by {access:?}"))
    }
}
