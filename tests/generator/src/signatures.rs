//! Random signatures, called in both directions between brine's code and a partner's.
//!
//! Each side defines a callee, which notes every scalar of its arguments and returns a constant,
//! and a caller, which passes constants to a function pointer and notes the result.

use crate::random::Random;
use crate::{Case, Partners, word_bits};

/// Each scalar's name in Rust and in C.
const SCALARS: &[(&str, &str)] = &[
    ("f32", "float"),
    ("f64", "double"),
    ("bool", "_Bool"),
    ("u8", "unsigned char"),
    ("i8", "signed char"),
    ("u16", "unsigned short"),
    ("i16", "short"),
    ("u32", "unsigned"),
    ("i32", "int"),
    ("u64", "unsigned long long"),
    ("i64", "long long"),
    ("u128", "unsigned __int128"),
    ("i128", "__int128"),
];

#[derive(Clone)]
pub struct Signature {
    arguments: Vec<Value>,
    result: Value,
    /// The one to use with rustc's object.
    convention: &'static str,
    /// On a 32-bit target C has no 128-bit integers, and rustc may place an over-aligned struct
    /// where GCC does not. A signature that may have those goes to rustc's object alone.
    has_c_partner: bool,
}

/// A type, together with the constant that is passed in it.
#[derive(Clone)]
enum Value {
    Scalar { rust: &'static str, c: &'static str, bits: u128 },
    Struct { id: usize, fields: Vec<Value>, is_aligned: bool },
}

impl Case for Signature {
    const PRELUDE: &'static str = "";

    fn depends_on(_target: &str) -> bool {
        false
    }

    fn new(seed: u64, target: &str) -> Self {
        let mut random = Random(seed);
        let is_narrow = word_bits(target) < 64;
        let has_c_partner = !(is_narrow && random.one_in(5));
        let is_plain = is_narrow && has_c_partner;
        let all = if is_plain { &SCALARS[..11] } else { SCALARS };
        // Runs of one class are what exhausts its registers.
        let scalars = random.pick(&[all, all, &all[..2], &all[..5], &all[all.len() - 4..]]);
        let count = random.pick(&[2, 5, 9, 14]) + random.below(4) - 2;
        let mut ids = 0;
        let mut value = |odds| Value::new(&mut random, scalars, is_plain, odds, &mut ids);
        let arguments = (0..count).map(|_| value(3)).collect();
        let result = value(2);
        let foreign = if target.starts_with("x86_64") { "win64" } else { "C" };
        let convention = random.pick(&["C", "Rust", "Rust", foreign]);
        Self { arguments, result, convention, has_c_partner }
    }

    fn module(&self, id: usize) -> String {
        let mut text = self.rust_structs();
        let mut calls = String::new();
        let c = self.has_c_partner.then_some(("c", "C"));
        for (partner, convention) in c.into_iter().chain([("rust", self.convention)]) {
            let (own, other) = (format!("for_{partner}"), format!("{partner}{id}"));
            let (parameters, result) = (self.rust_parameters(), self.result.rust_type());
            text += &self.rust_functions("", &own, convention);
            text += &format!(
                "unsafe extern \"{convention}\" {{\n\
                 fn {other}_callee({parameters}) -> {result};\n\
                 fn {other}_caller(callee: {});\n}}\n",
                self.rust_pointer(convention)
            );
            calls += &format!(
                "{own}_caller({other}_callee);\n\
                 {own}_caller(std::hint::black_box({other}_callee));\n\
                 {other}_caller({own}_callee);\n"
            );
        }
        text + &format!("pub unsafe fn run() {{\n{calls}}}\n")
    }

    fn partners(&self, id: usize) -> Option<Partners> {
        let functions =
            self.rust_functions("#[unsafe(no_mangle)] ", &format!("rust{id}"), self.convention);
        let rust = format!(
            "mod case{id} {{\nunsafe extern \"C\" {{ fn note(value: u64); }}\n{}{functions}}}\n",
            self.rust_structs()
        );
        let c = if self.has_c_partner { self.c_functions(id) } else { String::new() };
        Some(Partners { c, rust })
    }

    fn simpler(&self) -> Vec<Self> {
        let fewer =
            simpler_lists(&self.arguments).map(|arguments| Self { arguments, ..self.clone() });
        let results =
            self.result.simpler().into_iter().map(|result| Self { result, ..self.clone() });
        fewer.chain(results).collect()
    }
}

impl Signature {
    /// Each struct's number, fields and whether it is over-aligned, inner structs first.
    fn structs(&self) -> Vec<(usize, &[Value], bool)> {
        let mut pending: Vec<_> = self.arguments.iter().chain([&self.result]).collect();
        let mut structs = Vec::new();
        while let Some(value) = pending.pop() {
            if let Value::Struct { id, fields, is_aligned } = value {
                structs.push((*id, &fields[..], *is_aligned));
                pending.extend(fields);
            }
        }
        structs.reverse();
        structs
    }

    fn rust_structs(&self) -> String {
        let define = |(id, fields, is_aligned)| {
            let fields = list(fields, ", ", |i, field| format!("f{i}: {}", field.rust_type()));
            let align = if is_aligned { ", align(32)" } else { "" };
            format!("#[repr(C{align})] pub struct S{id} {{ {fields} }}\n")
        };
        self.structs().into_iter().map(define).collect()
    }

    fn rust_parameters(&self) -> String {
        list(&self.arguments, ", ", |i, value| format!("a{i}: {}", value.rust_type()))
    }

    fn rust_pointer(&self, convention: &str) -> String {
        let (parameters, result) = (self.rust_parameters(), self.result.rust_type());
        format!("unsafe extern \"{convention}\" fn({parameters}) -> {result}")
    }

    fn rust_functions(&self, attribute: &str, name: &str, convention: &str) -> String {
        let note = |place: &str, ty: &str| match ty {
            "f32" | "f64" => format!("note({place}.to_bits() as u64); "),
            "u128" | "i128" => format!("note({place} as u64); note(({place} >> 64) as u64); "),
            _ => format!("note({place} as u64); "),
        };
        let start = format!("{attribute}pub unsafe extern \"{convention}\" fn {name}");
        format!(
            "{start}_callee({}) -> {} {{ {}{} }}\n\
             {start}_caller(callee: {}) {{ let r = callee({}); {}}}\n",
            self.rust_parameters(),
            self.result.rust_type(),
            list(&self.arguments, "", |i, value| value.notes(&format!("a{i}"), &note)),
            self.result.rust_constant(),
            self.rust_pointer(convention),
            list(&self.arguments, ", ", |_, value| value.rust_constant()),
            self.result.notes("r", &note),
        )
    }

    fn c_functions(&self, case: usize) -> String {
        let note = |place: &str, ty: &str| match ty {
            "f32" | "f64" => format!("note((long long)({place} * 8)); "),
            "u128" | "i128" => format!("note({place}); note({place} >> 64); "),
            _ => format!("note({place}); "),
        };
        let mut text = String::from("void note(unsigned long long);\n");
        for (id, fields, is_aligned) in self.structs() {
            let fields = list(fields, " ", |i, field| format!("{} f{i};", field.c_type(case)));
            let align = if is_aligned { " __attribute__((aligned(32)))" } else { "" };
            text += &format!("struct S{case}_{id} {{ {fields} }}{align};\n");
        }
        let result = self.result.c_type(case);
        let parameters =
            list(&self.arguments, ", ", |i, value| format!("{} a{i}", value.c_type(case)));
        text + &format!(
            "{result} c{case}_callee({parameters}) {{ {}return {}; }}\n\
             void c{case}_caller({result} (*callee)({parameters})) {{ {result} r = callee({}); {}}}\n",
            list(&self.arguments, "", |i, value| value.notes(&format!("a{i}"), &note)),
            self.result.c_constant(case),
            list(&self.arguments, ", ", |_, value| value.c_constant(case)),
            self.result.notes("r", &note),
        )
    }
}

impl Value {
    /// A struct one time in `odds`, and otherwise one of the `scalars`. A plain one is not
    /// over-aligned.
    fn new(
        random: &mut Random,
        scalars: &[(&'static str, &'static str)],
        is_plain: bool,
        odds: usize,
        ids: &mut usize,
    ) -> Self {
        if !random.one_in(odds) {
            let (rust, c) = random.pick(scalars);
            return Self::Scalar { rust, c, bits: random.wide_bits() };
        }
        let count = random.pick(&[1, 2, 2, 2, 3, 3, 4, 7]);
        let fields =
            (0..count).map(|_| Self::new(random, scalars, is_plain, odds * 3, ids)).collect();
        *ids += 1;
        Self::Struct { id: *ids, fields, is_aligned: random.one_in(20) && !is_plain }
    }

    fn rust_type(&self) -> String {
        match self {
            Self::Scalar { rust, .. } => rust.to_string(),
            Self::Struct { id, .. } => format!("S{id}"),
        }
    }

    fn c_type(&self, case: usize) -> String {
        match self {
            Self::Scalar { c, .. } => c.to_string(),
            Self::Struct { id, .. } => format!("struct S{case}_{id}"),
        }
    }

    fn rust_constant(&self) -> String {
        match self {
            Self::Scalar { rust: "bool", bits, .. } => (bits & 1 == 1).to_string(),
            Self::Scalar { rust: "f32" | "f64", bits, .. } => format!("{}.125", *bits as i16),
            Self::Scalar { rust, bits, .. } => format!("{bits:#x}u128 as {rust}"),
            Self::Struct { id, fields, .. } => {
                let fields =
                    list(fields, ", ", |i, field| format!("f{i}: {}", field.rust_constant()));
                format!("S{id} {{ {fields} }}")
            }
        }
    }

    fn c_constant(&self, case: usize) -> String {
        match self {
            Self::Scalar { rust: "bool", bits, .. } => (bits & 1).to_string(),
            Self::Scalar { rust: "f32" | "f64", .. } => self.rust_constant(),
            Self::Scalar { rust: "u128" | "i128", c, bits } => {
                format!("({c})((unsigned __int128){:#x}u << 64 | {:#x}u)", bits >> 64, *bits as u64)
            }
            Self::Scalar { c, bits, .. } => format!("({c}){:#x}u", *bits as u64),
            Self::Struct { fields, .. } => {
                let fields = list(fields, ", ", |_, field| field.c_constant(case));
                format!("({}){{ {fields} }}", self.c_type(case))
            }
        }
    }

    /// What `note` makes of each scalar in `place`, given its place and its name in Rust.
    fn notes(&self, place: &str, note: &dyn Fn(&str, &str) -> String) -> String {
        match self {
            Self::Scalar { rust, .. } => note(place, rust),
            Self::Struct { fields, .. } => {
                list(fields, "", |i, field| field.notes(&format!("{place}.f{i}"), note))
            }
        }
    }

    fn simpler(&self) -> Vec<Self> {
        let &Self::Struct { id, ref fields, is_aligned } = self else { return Vec::new() };
        let smaller = simpler_lists(fields).filter(|fields| !fields.is_empty());
        let smaller = smaller.map(|fields| Self::Struct { id, fields, is_aligned });
        fields.iter().cloned().chain(smaller).collect()
    }
}

/// Each list that lacks one of the values, or has a simpler one in its place.
fn simpler_lists(values: &[Value]) -> impl Iterator<Item = Vec<Value>> {
    (0..values.len()).flat_map(move |i| {
        let choices = std::iter::once(None).chain(values[i].simpler().into_iter().map(Some));
        choices.map(move |choice| [&values[..i], choice.as_slice(), &values[i + 1..]].concat())
    })
}

fn list(values: &[Value], separator: &str, text: impl Fn(usize, &Value) -> String) -> String {
    values.iter().enumerate().map(|(i, value)| text(i, value)).collect::<Vec<_>>().join(separator)
}
