//! The sizes of programs that are built to be as small as Cargo's settings can make them.

use super::site::Site;
use crate::Result;
use crate::bench::cases;
use crate::bench::project::{Kind, Project};
use crate::bench::table::Table;

const SMALL_PROGRAMS: [&str; 2] = ["hello", "pretty-json"];

pub fn compare(small_programs: Option<&Project>, ripgrep: Option<&Project>) -> Result<()> {
    let small = small_programs.into_iter().flat_map(|it| SMALL_PROGRAMS.map(|name| (it, name)));
    let mut rows = Vec::new();
    for (project, binary) in small.chain(ripgrep.map(|it| (it, cases::binary(it)))) {
        let settings = &[("OPT_LEVEL", "z"), ("PANIC", "abort"), ("STRIP", "true")];
        let site = Site::open(project, "smallest", settings)?;
        let programs = ["LLVM", "brine"].map(|tool| site.program(&format!("{binary} {tool}")));
        site.kept(binary, (), || {
            site.build(&mut site.command(Kind::RELEASE, "build", binary)?, &programs[0])
        })?;
        site.link_cold(binary, &programs[1])?;
        rows.push((binary, programs));
    }
    let mut table = Table::new("Stripped size at z, bytes", &["fat LTO", "brine lto", "ratio"]);
    for (binary, [llvm, brine]) in rows {
        let (llvm, brine) = (llvm.metadata()?.len() as f64, brine.metadata()?.len() as f64);
        table.figures(binary, [(llvm, 0), (brine, 0), (brine / llvm, 3)]);
    }
    Ok(())
}
