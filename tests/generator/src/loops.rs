//! Random loops over slices, of the kinds that the vectoriser takes.
//!
//! In a loop's body `x` and `y` are elements of two inputs, `o` points to one of the output, `i` is
//! the index, and `k` is invariant.

use crate::Case;
use crate::random::Random;

const INTEGERS: &[&str] = &["u8", "u8", "i8", "u16", "i16", "u32", "i32", "u64", "i64"];
const FLOATS: &[&str] = &["f32", "f64"];

/// Ways to write the loop. `BODY` is replaced.
const FORMS: &[&str] = &[
    "for (i, ((o, &x), &y)) in out[..n].iter_mut().zip(a).zip(b).enumerate() { BODY }",
    "for (i, (o, &x)) in out[..n].iter_mut().zip(a[..n].iter().rev()).enumerate() { let y = b[0]; BODY }",
    "for &x in &a[..n] { let (i, y, o) = (n, b[0], &mut out[0].clone()); BODY }",
    "for i in 0..n { let (x, y, o) = (a[i], b[i], &mut out[i]); BODY }",
    "for i in 0..n { let (x, y, o) = (a[i + d], b[i + 1], &mut out[i]); BODY }",
    "for i in (0..n).rev() { let (x, y, o) = (a[i], b[i], &mut out[i]); BODY }",
    "for i in 0..n / 2 { let (x, y, o) = (a[2 * i + 1], b[i], &mut out[i]); BODY }",
    "for i in 0..n / 3 { let (x, y, o) = (a[i], b[3 * i], &mut out[2 * i]); BODY }",
    "if n >= 128 { for i in 0..128 { let (x, y, o) = (a[i], b[i], &mut out[i]); BODY } }",
    "if n >= 128 { for i in 0..91 { let (x, y, o) = (a[i], b[i], &mut out[i]); BODY } }",
    "let mut i = 0; if n > 0 { loop { let (x, o) = (a[i], &mut out[i]);
     let Some(&y) = b.get(i + 1) else { see(i + 1); break }; BODY i += 1; if i == n { break } } } see(i);",
];

/// The same, for loops whose `x` comes from the output.
const OVERLAPPING_FORMS: &[&str] = &[
    "for i in 0..n { let (x, y) = (out[i], b[i]); let o = &mut out[i + d]; BODY }",
    "for i in 0..n { let (x, y) = (out[i + d], b[i]); let o = &mut out[i]; BODY }",
    "for i in 0..n { let (x, y) = (out[i], b[i]); let o = &mut out[i + 4]; BODY }",
    "for i in (0..n).rev() { let (x, y) = (out[i + d], b[i]); let o = &mut out[i]; BODY }",
    "for i in 0..n { let (x, y) = (out[n - i], b[i]); let o = &mut out[i + d]; BODY }",
];

/// `@` is an operand of the same type, `#` a constant, and `~` an amount to shift by.
#[rustfmt::skip]
const ON_INTEGERS: &[&str] = &[
    "@.wrapping_add(@)", "@.wrapping_add(#)", "@.wrapping_sub(@)", "@.wrapping_mul(@)",
    "@.wrapping_mul(#)", "@ & @", "@ & #", "@ | @", "@ ^ @", "!@", "@ << ~", "@ >> ~", "@ >> ~",
    "@.wrapping_shl(@ as u32)", "@.wrapping_shr(@ as u32)", "@.rotate_left(~)", "@.min(@)",
    "@.max(#)", "@.min(#)", "@.saturating_add(@)", "@.saturating_sub(@)", "@.saturating_sub(#)",
    "@.saturating_add(#)", "@.abs_diff(@) as T", "@ / 3", "@ / 10", "@ % 7", "@ / 127", "@ % 16",
    "@.swap_bytes()", "@.count_ones() as T", "@.leading_zeros() as T", "@.trailing_zeros() as T",
    "@.clamp(5, 100)", "@.checked_add(@).unwrap_or(#)",
    "match @ { 0 | 1 => @, 97..=122 => #, 127 => @, _ => @ }",
];
/// Which zero `min` and `max` choose is unspecified, so adding zero hides it.
#[rustfmt::skip]
const ON_FLOATS: &[&str] = &[
    "@ + @", "@ - #", "@ * @", "@ * #", "@ / @", "-@", "@.abs()", "@.sqrt()", "@.floor()",
    "@.round_ties_even()", "@.min(@) + 0.0", "@.max(#) + 0.0", "@.clamp(-1.0, 255.0)",
    "{ let (p, q) = (@, @); if p < q { p } else { q } }",
    "{ let (p, q) = (@, #); if p >= q { q } else { p } }",
];
/// How a total `s` takes in a term `t`.
const INTEGER_TOTALS: &[&str] = &[
    "s.wrapping_add(t)",
    "s.wrapping_add(t)",
    "s.wrapping_add(t)",
    "s.wrapping_sub(t)",
    "s.wrapping_mul(t | 1)",
    "s ^ t",
    "s | t",
    "s & t",
    "s.min(t)",
    "s.max(t)",
];
const FLOAT_TOTALS: &[&str] =
    &["if t < s { t } else { s }", "if t >= s { t } else { s }", "if s > t { s } else { t }"];

#[derive(Clone)]
pub struct Loop {
    /// Those of the output and the two inputs.
    elements: [String; 3],
    form: &'static str,
    statements: Vec<Statement>,
}

/// What stands before the loop, in it, and after it.
type Statement = [String; 3];

impl Case for Loop {
    const PRELUDE: &'static str =
        concat!(include_str!("../runtime/programs.rs"), include_str!("../runtime/loops.rs"));

    fn new(seed: u64, _target: &str) -> Self {
        let mut random = Random(seed);
        let types = (0..=random.below(2)).map(|_| any_type(&mut random)).collect();
        let mut writer = Writer { random, types, values: vec!["k".into(), "i".into()] };
        let (out, mut a, b) = (writer.element(), writer.element(), writer.element());
        let form = if writer.random.one_in(5) {
            a = out.clone();
            writer.random.pick(OVERLAPPING_FORMS)
        } else {
            writer.random.pick(FORMS)
        };
        for name in ["x", "x", "x", "y", "y"] {
            let fields = if name == "x" { &a.1 } else { &b.1 };
            writer.values.push(format!("{name}{}", writer.random.pick(fields).0));
        }
        let totals = writer.random.pick(&[0, 0, 1, 1, 2, 3]);
        let mut statements: Vec<_> = (0..totals).map(|number| writer.variable(number)).collect();
        if totals == 0 || writer.random.one_in(3) {
            statements.extend(out.1.iter().map(|(field, ty)| writer.store(field, ty)));
        }
        Loop { elements: [out.0, a.0, b.0], form, statements }
    }

    fn module(&self, _id: usize) -> String {
        let [out, a, b] = &self.elements;
        let [before, body, after] =
            [0, 1, 2].map(|part| self.statements.iter().map(|it| &*it[part]).collect::<String>());
        format!(
            "unsafe fn kernel(out: &mut [{out}], a: &[{a}], b: &[{b}], n: usize, d: usize) {{\n\
             let k = (d * 37) as u8;\n{before}\n{}\n{after}\n}}\npub unsafe fn run() {{ sweep(kernel) }}\n",
            self.form.replace("BODY", &body)
        )
    }

    fn simpler(&self) -> Vec<Self> {
        let without = |at| {
            let mut simpler = self.clone();
            simpler.statements.remove(at);
            simpler
        };
        (0..self.statements.len()).map(without).collect()
    }
}

fn any_type(random: &mut Random) -> &'static str {
    let types = if random.one_in(5) { FLOATS } else { INTEGERS };
    random.pick(types)
}

struct Writer {
    random: Random,
    /// A case keeps to a few types in memory.
    types: Vec<&'static str>,
    /// What expressions may use.
    values: Vec<String>,
}

impl Writer {
    /// A type, and the path and the type of each of its fields.
    fn element(&mut self) -> (String, Vec<(String, &'static str)>) {
        let types = [(); 3].map(|()| self.random.pick(&self.types));
        match self.random.below(10) {
            0 | 1 => {
                let count = 2 + self.random.below(3);
                let fields = (0..count).map(|at| (format!("[{at}]"), types[0]));
                (format!("[{}; {count}]", types[0]), fields.collect())
            }
            2 => {
                let fields = (0..3).map(|at| (format!(".{at}"), types[at]));
                (format!("Record<{}>", types.join(", ")), fields.collect())
            }
            _ => (types[0].into(), vec![(String::new(), types[0])]),
        }
    }

    fn store(&mut self, field: &str, ty: &'static str) -> Statement {
        let place = format!("(*o){field}");
        let is_update = self.random.one_in(3);
        self.values.extend(is_update.then(|| place.clone()));
        let depth = self.random.below(4);
        let mut store = format!("{place} = {};", self.expression(ty, depth));
        if is_update && self.random.one_in(2) {
            store = format!("if {place} < {} {{ {store} }}", self.expression(ty, 0));
        }
        [String::new(), store + "\n", String::new()]
    }

    /// A value that one iteration hands to the next.
    fn variable(&mut self, number: usize) -> Statement {
        let name = format!("s{number}");
        let ty = self.working_type();
        let (first, update) = match self.random.below(8) {
            0 => {
                let (first, op) = self.random.pick(&[("false", "|"), ("true", "&")]);
                (first.into(), format!("{name} {op}= {};", self.condition(1)))
            }
            1 => {
                let value = self.expression(ty, 1);
                self.values.push(format!("old{number}"));
                (self.constant(ty), format!("let old{number} = replace(&mut {name}, {value});"))
            }
            _ => {
                let totals = if FLOATS.contains(&ty) { FLOAT_TOTALS } else { INTEGER_TOTALS };
                let (total, depth) = (self.random.pick(totals), self.random.below(3));
                let term = self.expression(ty, depth);
                let mut update = format!("{name} = {{ let (s, t) = ({name}, {term}); {total} }};");
                if self.random.one_in(3) {
                    update = format!("if {} {{ {update} }}", self.condition(0));
                }
                (self.constant(ty), update)
            }
        };
        [format!("let mut {name} = {first};"), update + "\n", format!("see({name});")]
    }

    fn working_type(&mut self) -> &'static str {
        if self.random.one_in(2) {
            self.random.pick(&self.types)
        } else {
            any_type(&mut self.random)
        }
    }

    fn constant(&mut self, ty: &str) -> String {
        let constants = [0, 1, 2, 29, 127, 128, 150, 255, 256, 32767, 65535, -1, -128, -32768];
        format!("({}i64 as {ty})", self.random.pick(&constants))
    }

    fn condition(&mut self, depth: usize) -> String {
        let ty = self.working_type();
        let other =
            if self.random.one_in(2) { self.constant(ty) } else { self.expression(ty, depth) };
        let order = self.random.pick(&["==", "!=", "<", "<=", ">", ">="]);
        let comparison = format!("({} {order} {other})", self.expression(ty, depth));
        match self.random.pick(&["&&", "||", "", "", "", "", "", ""]) {
            "" => comparison,
            op => format!("({comparison} {op} {})", self.condition(0)),
        }
    }

    fn expression(&mut self, ty: &'static str, depth: usize) -> String {
        let Some(less) = depth.checked_sub(1) else {
            return format!("({} as {ty})", self.random.pick(&self.values));
        };
        match self.random.below(12) {
            0 => {
                let [a, b] = [(); 2].map(|()| self.expression(ty, less));
                format!("(if {} {{ {a} }} else {{ {b} }})", self.condition(less))
            }
            1 => format!("({} as u8 as {ty})", self.condition(less)),
            2..=4 => {
                let other = self.working_type();
                format!("({} as {ty})", self.expression(other, depth))
            }
            _ => {
                let templates = if FLOATS.contains(&ty) { ON_FLOATS } else { ON_INTEGERS };
                let template = self.random.pick(templates);
                let bits: usize = ty[1..].parse().expect("a type's name ends in its width");
                let filled = template.chars().map(|c| match c {
                    '@' => self.expression(ty, less),
                    '#' => self.constant(ty),
                    '~' => (self.random.below(bits) >> self.random.below(2)).to_string(),
                    'T' => ty.into(),
                    c => c.into(),
                });
                format!("({})", filled.collect::<String>())
            }
        }
    }
}
