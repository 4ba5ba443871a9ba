//! Mistakes on the link line get an error that names them.

use crate::sandbox::Sandbox;

#[test]
fn errors_name_the_cause_and_what_to_try() {
    let sandbox = Sandbox::new();
    sandbox.write("loop", format!("@{}", sandbox.path("loop").display()));
    sandbox.write("notes.txt", "\nsome words");
    sandbox.write("empty.o", "");
    sandbox.compile("foreign.s", "-m32", "nop");
    for (line, expected) in [
        ("-Wl,--frobnicate", "`--frobnicate`"),
        ("-Wl,-z,frobnicate", "`-z frobnicate`"),
        ("-Wl,-unknown-thing", "`-unknown-thing`"),
        ("--gc-sections", "pass `-Wl,--gc-sections`"),
        ("-flavor gnu -Wl,-u,f", "pass `-u f` as it is"),
        ("-Wl,--symbol-ordering-file=absent", "cannot read absent"),
        ("-Wl,-order_file", "`-order_file`"),
        ("-Wl,-framework", "`-framework`"),
        ("-Tlink.x", "cannot find the script link.x"),
        ("-fsanitize=address", "`-fsanitize=address`"),
        ("-o", "`-o` lacks its value"),
        ("-nostdlib -Wl,-soname", "`-soname` lacks its value"),
        ("-Wl,--defsym=a=b+", "`--defsym=a=b+`: expected an expression"),
        ("-lnot_there", "cannot find libnot_there.so or libnot_there.a"),
        ("@%/loop", "response files"),
        ("%/absent.o", "absent.o"),
        ("%/empty.o", "empty.o is not an object"),
        ("%/notes.txt", "notes.txt:2: expected"),
        ("%/foreign.o", "foreign.o: this is not an ELF file for x86-64"),
        ("-nostdlib", "entry point `_start`"),
    ] {
        let emulation = if line.starts_with("-flavor") { "" } else { "-Wl,-m,elf_x86_64 " };
        let error = sandbox.link_error(&format!("{emulation}{line}"));
        assert!(error.contains(expected) && error.contains("help: "), "{line}: {error}");
    }
    // Without `-m`, no architecture is assumed.
    let error = sandbox.link_error("%/foreign.o");
    assert!(error.contains("foreign.o") && error.contains("`-m aarch64linux`"), "{error}");
    assert!(sandbox.link_error("%/absent.o").contains("cannot read"));
}

#[test]
fn response_files_keep_odd_paths() {
    let sandbox = Sandbox::new();
    sandbox.compile("main.c", "", "int main() {}");
    let dir = sandbox.path("");
    let dir = dir.display();
    sandbox.write("line", format!("\u{feff}\"{dir}main.o\"\r\n-o\r\n{dir}it's\\ a\\\\b\r\n"));
    sandbox.link("@%/line");
    assert!(sandbox.path("it's a\\b").exists());
}
