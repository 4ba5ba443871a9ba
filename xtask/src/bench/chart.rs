//! A bar chart of the clean builds, as SVG.

use std::fmt::Write;

const WIDTH: f64 = 720.0;
const LABELS_WIDTH: f64 = 230.0;
const LONGEST_BAR: f64 = 430.0;
const ROW_HEIGHT: f64 = 20.0;

pub struct Bar {
    pub label: &'static str,
    pub seconds: f64,
    pub is_brine: bool,
}

/// Each group has a heading and bars. All share one scale.
pub fn draw(title: &str, groups: &[(&str, Vec<Bar>)]) -> String {
    let all = groups.iter().flat_map(|(_, bars)| bars);
    let longest = all.map(|bar| bar.seconds).fold(f64::MIN_POSITIVE, f64::max);
    let (mut body, mut y) = (String::new(), ROW_HEIGHT);
    text(&mut body, 10.0, y, "font-weight='bold' font-size='15'", title);
    for (heading, bars) in groups {
        y += 1.5 * ROW_HEIGHT;
        text(&mut body, 10.0, y, "font-weight='bold'", heading);
        for Bar { label, seconds, is_brine } in bars {
            y += ROW_HEIGHT;
            let (top, length) = (y - 12.0, seconds / longest * LONGEST_BAR);
            let colour = if *is_brine { "#0b7285" } else { "#adb5bd" };
            let size = format!("width='{length:.1}' height='15'");
            text(&mut body, LABELS_WIDTH - 8.0, y, "text-anchor='end'", label);
            _ = writeln!(body, "<rect x='{LABELS_WIDTH}' y='{top}' {size} fill='{colour}'/>");
            text(&mut body, LABELS_WIDTH + length + 6.0, y, "", &format!("{seconds:.1}"));
        }
    }
    let size = format!("width='{WIDTH}' height='{}'", y + ROW_HEIGHT);
    let font = "font-family='sans-serif' font-size='13'";
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' {size} {font}>\n<rect {size} fill='white'/>\n{body}</svg>\n"
    )
}

fn text(svg: &mut String, x: f64, y: f64, attributes: &str, words: &str) {
    let words = words.replace('&', "&amp;").replace('<', "&lt;");
    _ = writeln!(svg, "<text x='{x:.1}' y='{y}' {attributes}>{words}</text>");
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bars_share_a_scale_and_names_stay_text() {
        let bar = |seconds| vec![Bar { label: "build", seconds, is_brine: false }];
        let svg = draw("Title", &[("a<b", bar(10.0)), ("c", bar(5.0))]);
        assert!(svg.contains("width='430.0'") && svg.contains("width='215.0'"), "{svg}");
        assert!(svg.contains(">a&lt;b<"), "{svg}");
    }
}
