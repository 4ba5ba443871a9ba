//! Walks the lists of lld, GNU ld and gcc. Each option must be refused by its name, or else be in
//! docs/linker.md; and one that the docs do not call harmless must have an effect.

use crate::host::Disk;
use crate::sandbox::{Sandbox, has_tool};
use brine_linker::{Dialect, Files, LinkLine};
use std::collections::BTreeSet;

const DOCS: &str = include_str!("../../../docs/linker.md");

/// Whether some `code` in this text names the option, perhaps with `[no-]` or a final `*`.
fn mentions(text: &str, option: &str) -> bool {
    let name = option.trim_start_matches("-z ").trim_start_matches('-');
    text.split('`').skip(1).step_by(2).any(|code| {
        let code = code.trim_start_matches("-z ").trim_start_matches('-');
        let code = code.split("[=").next().and_then(|it| it.split(['=', ' ']).next()).unwrap();
        let on = code.replace("[no-]", "").replace("[no]", "");
        [on, code.replace(['[', ']'], "")].iter().any(|form| match form.strip_suffix('*') {
            Some(start) => name.starts_with(start),
            None => form == name,
        })
    })
}

/// The disk, and the start of a `first.o` that says what the architecture is.
struct WithFirstObject;

impl Files for WithFirstObject {
    fn exists(&self, path: &std::path::Path) -> bool {
        Disk.exists(path)
    }

    fn map(&self, path: &std::path::Path) -> std::io::Result<&[u8]> {
        const HEADER: &[u8] = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0\x01\0\x3e\0";
        if path.ends_with("first.o") { Ok(HEADER) } else { Disk.map(path) }
    }
}

fn parse(words: &[&str], dialect: Dialect) -> Result<String, String> {
    let args: Vec<_> = ["first.o"].iter().chain(words).chain(&["last.o"]).map(Into::into).collect();
    let line = LinkLine::parse(&args, dialect, &WithFirstObject);
    line.map(|line| format!("{line:?}")).map_err(|error| error.to_string())
}

/// Each option in a linker's help, with a flag for whether a value follows it.
fn listed(help: &str) -> BTreeSet<(String, bool)> {
    let mut options = BTreeSet::new();
    for line in help.lines().filter(|line| line.starts_with("  -")) {
        for form in line.trim().split("  ").next().unwrap().split(", ") {
            let (prefix, form) = form.strip_prefix("-z ").map_or(("", form), |rest| ("-z ", rest));
            let (name, rest) =
                form.split_at(form.find([' ', '=', '[', '<', '{']).unwrap_or(form.len()));
            let word = rest.trim_start().split(' ').next().unwrap();
            let is_prose =
                word.chars().all(char::is_alphabetic) && word.contains(char::is_lowercase);
            let has_value = !(word.is_empty() || word.starts_with("[=") || is_prose);
            if !name.is_empty() && (form.starts_with('-') || !prefix.is_empty()) {
                options.insert((format!("{prefix}{name}"), has_value));
            }
        }
    }
    options
}

#[test]
fn each_option_of_lld_and_gnu_ld_is_honoured_harmless_or_refused() {
    if !(has_tool("ld.lld-22") && has_tool("ld")) {
        return;
    }
    let sandbox = Sandbox::new();
    let gnu = sandbox.run("ld --help");
    let mut options = listed(gnu.split("i386pe").take(3).collect::<String>().as_str());
    options.extend(listed(&sandbox.run("ld.lld-22 --help")));
    // lld's help leaves its keywords out.
    let keywords = "copyreloc force-bti force-ibt hazardplt ifunc-noplt keep-text-section-prefix \
        lrodata-after-bss nobtcfi nognustack nokeep-text-section-prefix nosectionheader pac-plt rel \
        rela retpolineplt rodynamic separate-loadable-segments wxneeded";
    options.extend(keywords.split_whitespace().map(|keyword| (format!("-z {keyword}"), false)));
    // GNU ld's help forgets that this takes a value.
    options.remove(&("-O".into(), false));
    assert!(options.len() > 450, "{}", options.len());

    let harmless = &DOCS[DOCS.find("### Options without effect").unwrap()..];
    let harmless = &harmless[..harmless.find("\n## ").unwrap()];
    let plain = parse(&[], Dialect::Ld).unwrap();
    let mut faults = Vec::new();
    for (option, has_value) in &options {
        let name = option.trim_start_matches("-z ").trim_start_matches('-');
        let text = match has_value {
            true if option.ends_with('O') && option.starts_with("--") => format!("{option}2"),
            true if ["--", "-z ", "-flto"].iter().any(|it| option.starts_with(it)) => {
                format!("{option}=4096")
            }
            true => format!("{option} 4096"),
            false => option.clone(),
        };
        let fault = match parse(&text.split(' ').collect::<Vec<_>>(), Dialect::Ld) {
            Err(error) if error.contains(name) || error.contains("4096") => continue,
            Err(_) => "is refused, but not by name",
            Ok(line) if !line.contains("last.o") || line.contains("Path(\"4096\")") => {
                "takes the wrong arguments"
            }
            Ok(_) if !mentions(DOCS, option) => "is accepted, but not in the docs",
            // An option may restate the default, if the docs list its opposite with it.
            Ok(line) if line == plain && !mentions(harmless, option) && !is_default(name) => {
                "is dropped"
            }
            Ok(_) => continue,
        };
        faults.push(format!("{option} {fault}"));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// Whether the option undoes another, and so leaves a line without that as it is.
fn is_default(name: &str) -> bool {
    let negated =
        ["no-", "no"].map(|no| name.strip_prefix(no).map_or(format!("{no}{name}"), Into::into));
    #[rustfmt::skip]
    let irregular = [
        ("Bdynamic", "Bstatic"), ("dy", "dn"), ("call_shared", "non_shared"), ("lazy", "now"),
        ("Bno-symbolic", "Bsymbolic"), ("enable-new-dtags", "disable-new-dtags"), ("X", "x"),
        ("discard-locals", "discard-all"), ("error-unresolved-symbols", "warn-unresolved-symbols"),
        ("push-state", "static"), ("package-metadata", "package-metadata=a"),
        ("target1-abs", "target1-rel"),
    ];
    let irregular = irregular.iter().filter(|pair| pair.0 == name).map(|pair| pair.1.to_owned());
    let plain = parse(&[], Dialect::Ld);
    // `--nmagic` and `--omagic` imply `-Bstatic`, which their opposites leave in force.
    let reset: &[&str] = if name.ends_with("magic") { &["-Bdynamic"] } else { &[] };
    negated.into_iter().chain(irregular).any(|opposite| {
        ["--", "-z"].iter().any(|prefix| {
            let (on, off) = (format!("{prefix}{opposite}"), format!("{prefix}{name}"));
            let changes = parse(&[&on], Dialect::Ld).is_ok_and(|line| Ok(line) != plain);
            changes
                && (name == "push-state"
                    || parse(&[&[&*on, &off], reset].concat(), Dialect::Ld) == plain)
        })
    })
}

/// gcc's specs name each option that changes its link line. Where one does, brine's must change too.
#[test]
fn each_link_option_of_gcc_is_honoured_or_refused() {
    if !has_tool("gcc") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.write("main.o", "");
    let specs = sandbox.run("gcc -dumpspecs");
    let is_of_linking = |spec: &&str| {
        ["*link", "*lib", "*startfile", "*endfile"].iter().any(|start| spec.starts_with(start))
    };
    let mut options = BTreeSet::new();
    for spec in specs.split("\n\n").filter(is_of_linking) {
        for part in spec.split("%{").skip(1) {
            let tests = part.split([':', '}']).next().unwrap().split(['|', '&']);
            let names = tests.map(|test| test.trim_start_matches('!').trim());
            options.extend(names.filter(|name| !name.is_empty() && !name.contains(['*', '%'])));
        }
    }
    assert!(options.len() > 30 && options.contains("ffast-math"), "{options:?}");

    let theirs = |option: &str| {
        let output = std::process::Command::new("gcc")
            .args(
                ["-###", "-fno-use-linker-plugin", "main.o", option]
                    .iter()
                    .filter(|it| !it.is_empty()),
            )
            .current_dir(sandbox.path(""))
            .output();
        let text = String::from_utf8(output.unwrap().stderr).unwrap();
        text.lines().find(|line| line.contains("collect2")).map(|line| {
            let words =
                line.split(' ').filter(|word| !(word.contains("lto") || word.contains("plugin")));
            words.collect::<Vec<_>>().join(" ")
        })
    };
    let (their_plain, plain) = (theirs(""), parse(&[], Dialect::Cc).unwrap());
    for option in options.into_iter().map(|name| format!("-{name}")) {
        match parse(&[&option], Dialect::Cc) {
            Err(error) => assert!(error.contains(&option), "{option}: {error}"),
            // With `-shared-libgcc`, gcc only names the same two libraries in the other order.
            Ok(line) if line == plain && option != "-shared-libgcc" => {
                let line = theirs(&option);
                assert!(line.is_none() || line == their_plain, "{option} is dropped: {line:?}");
            }
            Ok(_) => {}
        }
    }
}
