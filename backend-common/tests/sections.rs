//! The unwind and debug sections, linked by the system's tools and read back by binutils.
#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

use std::fmt::Write;
use std::path::Path;
use std::process::Command;

use brine_backend_common::compiled::*;
use brine_backend_common::sections::*;
use brine_backend_common::source_map::{LineRow, SourceMap};
use brine_middle::Handler;
use brine_middle::debug::*;
use brine_middle::{Location, LocationId};
use brine_platform::relocation::RelocationKind;

const TARGET: DwarfTarget = DwarfTarget {
    address_size: 8,
    code_alignment: 1,
    data_alignment: -8,
    return_address: DwarfRegister(16),
    entry_rules: &[FrameRule::Cfa(DwarfRegister(7), 8), FrameRule::Saved(DwarfRegister(16), -8)],
    thread_offset: None,
};

fn blank(length: usize) -> CompiledFunction {
    let code = Blob { bytes: vec![0x90; length], ..Blob::default() };
    CompiledFunction { code, ..CompiledFunction::default() }
}

/// The output of a tool that succeeded without complaint, or nothing if it is not installed.
fn run(folder: &Path, program: &str, arguments: &[&str]) -> Option<String> {
    let Ok(output) = Command::new(program).args(arguments).current_dir(folder).output() else {
        assert!(std::env::var("CI").as_deref() != Ok("true"), "{program} is missing");
        eprintln!("skipped: {program} is missing");
        return None;
    };
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    assert!(output.status.success() && stderr.is_empty(), "{program}: {stdout}{stderr}");
    Some(stdout)
}

/// Links the functions, from address 0x10000 on, and their sections into `folder`/image.
fn link(folder: &Path, functions: &[CompiledFunction], sections: &[Section]) -> Option<String> {
    let mut text = String::from(".text\n");
    for (index, function) in functions.iter().enumerate() {
        writeln!(text, "f{index}: .fill {}, 1, 0x90", function.code.bytes.len()).unwrap();
    }
    text += "personality0: ret\n";
    for Section { kind, contents } in sections {
        writeln!(text, ".section {}\n.balign {}\n{kind:?}:", kind.elf_name(), contents.align)
            .unwrap();
        contents.bytes.iter().for_each(|byte| writeln!(text, ".byte {byte}").unwrap());
        for Relocation { offset, kind: relocation, target, addend } in &contents.relocations {
            let name = match *relocation {
                RelocationKind::ABSOLUTE_64 => "R_X86_64_64",
                RelocationKind::ABSOLUTE_32 => "R_X86_64_32",
                RelocationKind::RELATIVE_32 => "R_X86_64_PC32",
                other => panic!("{other:?}"),
            };
            let target = match target {
                SectionTarget::Definition(index) => format!("f{index}"),
                SectionTarget::Personality(number) => format!("personality{number}"),
                SectionTarget::Section(kind) => format!("{kind:?}"),
            };
            writeln!(text, ".reloc {kind:?}+{offset}, {name}, {target}+{addend}").unwrap();
        }
    }
    let text = text.replace(".gcc_except_table", ".gcc_except_table, \"a\"");
    std::fs::write(folder.join("input.s"), text).unwrap();
    run(folder, "as", &["--noexecstack", "input.s", "-o", "input.o"])?;
    run(folder, "ld", &["--eh-frame-hdr", "-Ttext=0x10000", "-e0x10000", "input.o", "-o", "image"])
}

fn words(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn readelf_follows_the_frame_rules() {
    let (rbx, rbp) = (DwarfRegister(3), DwarfRegister(6));
    let mut functions = [blank(0x20000), blank(0x10)];
    let rules = [
        (1, FrameRule::CfaOffset(16)),
        (1, FrameRule::Saved(rbx, -16)),
        (0x80, FrameRule::CfaRegister(rbp)),
        (0x400, FrameRule::Cfa(DwarfRegister(7), 8)),
        (0x400, FrameRule::Restored(rbx)),
        (0x18000, FrameRule::Cfa(rbp, 16)),
        (0x18000, FrameRule::Saved(rbx, -16)),
    ];
    functions[0].frame = rules.map(|(offset, rule)| FrameChange { offset, rule }).into();
    let site = |start, end, handler| CallSite { start, end, landing_pad: 14, handler };
    functions[1].call_sites = vec![
        site(1, 3, Handler::Cleanup),
        site(3, 5, Handler::Cleanup),
        site(5, 7, Handler::Filter),
    ];
    let list =
        functions.each_ref().map(|compiled| UnwindFunction { compiled, personality: Some(0) });
    let sections = write_unwind(&TARGET, brine_platform::UnwindFormat::EhFrame, &list);

    let rows = [[0, 1, 0, 0], [1, 4, 14, 0], [5, 2, 14, 3], [7, 9, 0, 0]];
    let table = [&[0xff, 0xff, 1, 16], rows.as_flattened(), &[1, 0, 0x7f, 0]].concat();
    assert_eq!((sections[1].kind, &sections[1].contents.bytes), (SectionKind::ExceptTable, &table));

    let folder = tempfile::tempdir().unwrap();
    let dump = link(folder.path(), &functions, &sections)
        .and_then(|_| run(folder.path(), "readelf", &["--debug-dump=frames-interp", "image"]));
    let Some(dump) = dump.as_deref().map(words) else { return };
    for expected in [
        "10000 rsp+8 u c-8",
        "10001 rsp+16 c-16 c-8",
        "10080 rbp+16 c-16 c-8",
        "10400 rsp+8 u c-8",
        "28000 rbp+16 c-16 c-8",
        "CIE \"zPLR\" cf=1 df=-8 ra=16",
        "pc=0000000000030000..0000000000030010",
    ] {
        assert!(dump.contains(expected), "no `{expected}` in {dump}");
    }
}

#[test]
fn addr2line_sees_through_inlining() {
    let (mut records, mut source) = (CatalogWriter::default(), SourceFunction::default());
    let files = [("/project", "src/a b.rs"), ("/lib", "é.rs"), ("/x", "/abs/c.rs")];
    for (((directory, path), name), scope) in
        files.into_iter().zip(["outer", "middle", "inner"]).zip(0..)
    {
        let file = records.add(Record::File(File { directory, name: path }));
        source.routines.push(Routine {
            name,
            linkage_name: name,
            file,
            line: 1,
            ..Routine::default()
        });
        source.scopes.push(Scope::Routine(scope));
        source.points.push(Point { scope, file, line: 10 + 10 * scope, column: 2 });
    }
    let function = records.add(Record::Function(source));
    let at = |point, inlined_at| Location { function, point, inlined_at };
    let rows = [(4, 2), (8, 0), (16, 1), (20, 2)];
    let map = SourceMap {
        description: function,
        locations: vec![at(0, LocationId::NONE), at(1, LocationId(0)), at(2, LocationId(1))],
        lines: rows.map(|(offset, id)| LineRow { offset, location: LocationId(id) }).into(),
        ..SourceMap::default()
    };
    let map = map.encode();
    let list = [0, 0x40].map(|length| Described::Function {
        symbol_name: "symbol",
        length,
        may_shrink: false,
        map: &map,
    });
    let unit = DebugUnit { name: "unit", producer: "brine", version: 4 };
    let sections = write_debug(&TARGET, &unit, &list, &Catalog::new([&records.bytes[..]]));

    let folder = tempfile::tempdir().unwrap();
    if link(folder.path(), &[blank(0x10), blank(0x40)], &sections).is_none() {
        return;
    }
    let (outer, middle) = ("symbol /project/src/a b.rs:10", "middle /lib/é.rs:20");
    for (address, expected) in [
        ("10010", "symbol /project/src/a b.rs:1".to_string()),
        ("10014", format!("inner /abs/c.rs:30 {middle} {outer}")),
        ("10018", outer.to_string()),
        ("10020", format!("{middle} {outer}")),
        ("1004f", format!("inner /abs/c.rs:30 {middle} {outer}")),
    ] {
        let Some(found) = run(folder.path(), "addr2line", &["-fie", "image", address]) else {
            return;
        };
        assert_eq!(words(&found), expected);
    }
}
