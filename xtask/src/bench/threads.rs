//! How brine's own work spreads over cores, in a release link with an empty cache.

use super::project::{Kind, Project};
use super::table::Table;
use crate::Result;

const MANY_CORES: f64 = 16.0;

pub fn compare(projects: &[Project]) -> Result<()> {
    let headings = ["1 thread", "2 threads", "ratio", "serial %", "critical path", "16 predicted"];
    let mut table = Table::new("Brine's own work, wall s", &headings);
    for project in projects {
        let link = |threads| project.link_cold(Kind::BRINE, &["--threads", threads]);
        let (one, two) = (link("1")?, link("2")?);
        // For this long, one of the two threads had nothing to do.
        let serial = 2.0 * two.wall_seconds - two.cpu_seconds;
        let spread = (one.wall_seconds - serial) / MANY_CORES;
        let figures = [
            (one.wall_seconds, 2),
            (two.wall_seconds, 2),
            (one.wall_seconds / two.wall_seconds, 2),
            (100.0 * serial / one.wall_seconds, 1),
            (one.critical_path_seconds, 2),
            (serial + spread.max(one.critical_path_seconds), 2),
        ];
        table.figures(&project.name, figures);
    }
    Ok(())
}
