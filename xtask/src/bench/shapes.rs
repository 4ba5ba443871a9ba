//! Programs that are large in one way each. Every one prints a number that depends on all of it.

pub struct Shape {
    pub name: &'static str,
    /// About the most that usual projects have.
    pub size: usize,
    pub files: fn(usize) -> Files,
    /// Whether rustc is to keep its modules apart, as it does for a workspace's own crates.
    pub is_incremental: bool,
}

const fn shape(name: &'static str, size: usize, files: fn(usize) -> Files) -> Shape {
    Shape { name, size, files, is_incremental: false }
}

/// Each path, and its text.
type Files = Vec<(String, String)>;

pub const SHAPES: &[Shape] = &[
    shape("functions", 1500, functions),
    shape("crates", 20, crates),
    shape("statements", 600, statements),
    shape("match arms", 600, match_arms),
    shape("nested loops", 8, nested_loops),
    shape("call chain", 1000, |size| calls(size, |n| n + 1)),
    shape("call cycle", 1000, |size| calls(size, |n| n / 2)),
    shape("live values", 200, live_values),
    shape("variables in arms", 1000, variables_in_arms),
    shape("drop flags", 200, drop_flags),
    shape("constant kB", 2000, constants),
    Shape { is_incremental: true, ..shape("assembly", 20, assembly) },
];

const MANIFEST: &str = "[package]\nname = 'shape'\nedition = '2024'\n[workspace]\n[dependencies]\n";
const PRELUDE: &str = "
    #![allow(warnings)]
    #[inline(never)]
    fn mix(x: u64, y: u64) -> u64 { std::hint::black_box(x.rotate_left(5) ^ y) >> 8 }
    fn main() { println!(\"{}\", run(std::hint::black_box(1))) }
";

/// `body` is that of `run`, which has the number `x`.
fn program(items: &str, body: &str) -> Files {
    let main = format!("{PRELUDE}{items}\nfn run(mut x: u64) -> u64 {{\n{body}\n}}\n");
    vec![("Cargo.toml".into(), MANIFEST.into()), ("src/main.rs".into(), main)]
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|n| line(n) + "\n").collect()
}

/// `count` functions with a loop each, and `all`, which calls them through a table.
fn library(count: usize, salt: usize) -> String {
    let body = |n| format!("for i in 0..x % 7 {{ x = (x ^ i) * 3 + {salt}{n} }} x >> 2");
    let functions = lines(count, |n| format!("fn f{n}(mut x: u64) -> u64 {{ {} }}", body(n)));
    let table = lines(count, |n| format!("f{n},"));
    format!(
        "{functions}static ALL: &[fn(u64) -> u64] = &[{table}];
        pub fn all(x: u64) -> u64 {{ ALL.iter().fold(x, |x, f| f(x % 99991)) }}"
    )
}

fn functions(size: usize) -> Files {
    program(&library(size, 1), "all(x)")
}

fn crates(size: usize) -> Files {
    let mut files = program("", &(lines(size, |n| format!("x = c{n}::all(x);")) + "x"));
    files[0].1 += &lines(size, |n| format!("c{n}.path = 'c{n}'"));
    for n in 0..size {
        let manifest = format!("[package]\nname = 'c{n}'\nedition = '2024'\n");
        files.push((format!("c{n}/Cargo.toml"), manifest));
        files.push((format!("c{n}/src/lib.rs"), library(20, n + 1)));
    }
    files
}

/// Modules with a naked function each, which an incremental build keeps apart.
fn assembly(size: usize) -> Files {
    let module = |n| {
        format!(
            r#"mod m{n} {{ #[unsafe(naked)] pub extern "C" fn f() -> u32 {{
                #[cfg(target_arch = "x86_64")] std::arch::naked_asm!("mov eax, {n}", "ret");
                #[cfg(target_arch = "aarch64")] std::arch::naked_asm!("mov w0, {n}", "ret");
            }} }}"#
        )
    };
    let calls = lines(size, |n| format!("x = mix(x, m{n}::f().into());"));
    program(&lines(size, module), &(calls + "x"))
}

fn statements(size: usize) -> Files {
    let statement = |n| {
        let index = n % 16;
        format!(
            "if x & 3 == {} {{ x = mix(x, a[{index}]) }} else {{ a[{index}] ^= x + {n} }}",
            n % 4
        )
    };
    program("", &format!("let mut a = [x; 16];\n{}x", lines(size, statement)))
}

fn match_arms(size: usize) -> Files {
    let arms = lines(size, |n| format!("{} => mix(x, {n}) + {n},", 3 * n + n % 2));
    program("", &format!("for i in 0..{} {{ x = match i {{ {arms} _ => x + 1 }} }} x", 3 * size))
}

/// Twenty nests, each as deep as the size.
fn nested_loops(size: usize) -> Files {
    let heads = lines(size, |n| format!("for i{n} in 0..turns {{ x ^= i{n} + {n};"));
    let tails = lines(size, |_| "x += 1 }".into());
    let nest = |n| {
        format!("fn f{n}(mut x: u64, turns: u64) -> u64 {{ {heads} x = mix(x, {n}); {tails} x }}")
    };
    let calls = lines(20, |n| format!("x = f{n}(x, std::hint::black_box(1));"));
    program(&lines(20, nest), &(calls + "x"))
}

/// Each function calls the next, or else the one that `other` names.
fn calls(size: usize, other: fn(usize) -> usize) -> Files {
    let function = |n| {
        let (next, other) = (n + 1, other(n));
        let rare = if other == next { "0".into() } else { format!("f{other}(x / 2)") };
        format!(
            "fn f{n}(x: u64) -> u64 {{ if x == u64::MAX {{ {rare} }} else {{ f{next}(x ^ {n}) + 1 }} }}"
        )
    };
    let last = format!("fn f{size}(x: u64) -> u64 {{ x }}");
    let mut files = program(&(lines(size, function) + &last), "f0(x)");
    // rustc follows calls by recursion.
    files.push((".cargo/config.toml".into(), "env.RUST_MIN_STACK = '1000000000'".into()));
    files
}

fn live_values(size: usize) -> Files {
    let made = lines(size, |n| format!("let mut v{n} = mix(x, {n});"));
    let changed = lines(size, |n| format!("v{n} = mix(v{n}, v{});", (7 * n + 1) % size));
    let used = lines(size, |n| format!("x ^= v{n};"));
    program("", &format!("{made}for _ in 0..x + 2 {{ {changed} }} {used}x"))
}

/// An interpreter with one variable for every five arms, each of which is live through all of them.
fn variables_in_arms(size: usize) -> Files {
    let count = size / 5;
    let made = lines(count, |n| format!("let mut v{n} = x + {n};"));
    let arms = lines(size, |n| {
        let [to, a, b] = [n, 7 * n + n / count, 13 * n + 1].map(|number| number % count);
        format!("{n} => v{to} = v{a}.wrapping_add(v{b} ^ {n}),")
    });
    let used = lines(count, |n| format!("x ^= v{n};"));
    program(
        "",
        &format!("{made}for i in 0..x * {size} {{ match i {{ {arms} _ => {{}} }} }} {used}x"),
    )
}

/// Strings that are moved on some paths only, so that each has a flag until the function ends.
fn drop_flags(size: usize) -> Files {
    let statement =
        |n| format!("let s{n} = text({n}); if mix(x, {n}) % 3 == 0 {{ all.push(s{n}) }}");
    let body =
        format!("let mut all = Vec::new();\n{}all.concat().len() as u64", lines(size, statement));
    program("#[inline(never)] fn text(n: u32) -> String { n.to_string() }", &body)
}

/// Bytes, and five strings for each thousand of them.
fn constants(size: usize) -> Files {
    let words = lines(5 * size, |n| format!("\"word {n}\","));
    let items = format!(
        "static WORDS: &[&str] = &[{words}];\nconst TEXT: &[u8] = include_bytes!(\"text\");"
    );
    let body = "for word in WORDS { x = mix(x, word.len() as u64) }
        TEXT.iter().step_by(997).fold(x, |x, &byte| mix(x, byte.into()))";
    let mut files = program(&items, body);
    files.push(("src/text".into(), lines(100 * size, |n| format!("{n:9}"))));
    files
}
