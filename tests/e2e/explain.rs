//! The page that `cargo brine explain` writes.

use crate::harness::*;
use std::fs;

const MARKUP: &str = "<img src=x onerror=alert(1)>&amp;</table>";
const ESCAPED: &str = "&lt;img src=x onerror=alert(1)&gt;&amp;amp;&lt;/table&gt;";

fn page(project: &Project, function: &str) -> String {
    let path = project.brine("explain").arg(function).succeeds().stdout;
    fs::read_to_string(path.trim_end()).unwrap()
}

/// The code that stands beside a line of source, in the assembly of `section`.
fn assembly_beside(section: &str, source: &str) -> String {
    let steps = section.split("<summary>").filter(|step| step.starts_with("assembly"));
    let rows = steps.flat_map(|step| step.split("<tr>")).filter_map(|row| row.split_once("<td>"));
    rows.filter(|(left, _)| left.contains(source)).map(|(_, code)| code).collect()
}

#[test]
fn each_step_stands_beside_its_source_which_stays_text() {
    let project = Project::new(&format!(
        "\u{feff}#[inline(never)] fn total(values: &[u32], by: u32) -> u32 {{\r
            let sum = values.iter().fold(0, |sum, &x| sum ^ x);\r
            let share = sum / by; // {MARKUP}\r
            odd(bits::turn(share))\r
        }}\r
        mod bits;
        #[unsafe(export_name = \"{MARKUP}\")] #[inline(never)]
        fn odd(x: u32) -> u32 {{ std::hint::black_box(x) }}
        fn main() {{ total(std::hint::black_box(&[1, 2, 4]), std::hint::black_box(3)); }}"
    ));
    project.write("src/bits.rs", "pub fn turn(x: u32) -> u32 {\n    x.swap_bytes()\n}\n");
    let page = page(&project, "app::total");
    assert!(project.path("target/brine/explain/app.total.html").exists());
    let steps =
        ["<summary>source", "as read", "after inline", "after vectorize", "<summary>assembly"];
    let places = steps.map(|step| page.find(step).expect(step));
    assert!(places.is_sorted(), "{places:?}");

    assert!(page.contains("\">1<td class=\"rust\">#[inline(never)] fn total(values: &amp;[u32]"));
    assert!(assembly_beside(&page, "\">3<td class=\"rust\">let share = sum / by;").contains("div"));
    assert!(assembly_beside(&page, "values.iter().fold").contains("xor"));
    assert!(assembly_beside(&page, "x.swap_bytes() <small>in src/bits.rs").contains("bswap"));
    assert!(assembly_beside(&page, "odd(bits::turn").contains(ESCAPED));
    assert!(page.contains(&format!("// {ESCAPED}")));
    assert!(["<img", "<script", "<link", "url(", "\r"].iter().all(|it| !page.contains(it)));

    project.brine("explain tota").fails().says("no program of this build").says("app::total");
    project.brine("explain").fails().says("needs the name of a function");
}

#[test]
fn an_async_function_is_followed_into_its_body_and_drawn_within_the_window() {
    let terms: Vec<_> = (0..40).map(|n| format!("(x ^ {n}).rotate_left({n})")).collect();
    let project = Project::new(&format!(
        "use std::{{hint::black_box, pin::pin, task}};
        async fn fetch(x: u64, by: u64) -> u64 {{
            let plain: &dyn Fn(u64) -> u64 = &|x| x + 1;
            let x = black_box(plain)(x);
            std::future::ready(()).await;
            black_box([{}]);
            x / by
        }}
        fn main() {{
            let future: std::pin::Pin<&mut dyn Future<Output = u64>> = pin!(fetch(black_box(7), 2));
            _ = black_box(future).poll(&mut task::Context::from_waker(task::Waker::noop()));
        }}",
        terms.join(", ")
    ));
    let page = page(&project, "fetch");
    let is_closure = |section: &&str| section.lines().any(|it| it.starts_with("<h2>app::fetch::{"));
    let closures: Vec<_> = page.split("<section>").filter(is_closure).collect();
    let [body] = closures[..] else { panic!("{} closures are shown", closures.len()) };
    assert!(body.contains("the <code>async</code> body"));
    assert!(assembly_beside(body, "x / by").contains("div"));

    let widths =
        page.split("<svg viewBox=\"0 0 ").skip(1).map(|svg| svg.split(' ').next().unwrap());
    let widest = widths.map(|width| width.parse::<u32>().unwrap()).max().unwrap();
    assert!((1000..=1330).contains(&widest), "{widest}");
}

#[test]
fn a_dependency_without_line_tables_is_followed_too_and_says_why_it_has_no_source() {
    let project = Project::new("fn main() { std::hint::black_box(far::wait(3)); }");
    project.append("Cargo.toml", "[dependencies]\nfar.path = '../far'\n");
    project.write("../far/Cargo.toml", "[package]\nname = 'far'\nedition = '2024'\n");
    project.write(
        "../far/src/lib.rs",
        "pub fn wait(n: u32) -> Box<dyn Future<Output = u32>> { Box::new(async move { 100 / n }) }",
    );
    let page = page(&project, "far::wait");
    let (_, body) = page.split_once("the <code>async</code> body").unwrap();
    assert!(body.contains("has no line tables") && assembly_beside(body, "").contains("div"));
}
