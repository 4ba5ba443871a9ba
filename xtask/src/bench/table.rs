//! The benchmark's output.

const NAME_WIDTH: usize = 30;
const CELL_WIDTH: usize = 14;

/// Prints its headings before the first row, so an empty one is not seen.
pub struct Table(Option<(String, Vec<&'static str>)>);

impl Table {
    pub fn new(title: impl Into<String>, headings: &[&'static str]) -> Self {
        Self(Some((title.into(), headings.into())))
    }

    pub fn row(&mut self, name: &str, cells: impl IntoIterator<Item = String>) {
        if let Some((title, headings)) = self.0.take() {
            println!();
            self.row(&title, headings.into_iter().map(String::from));
        }
        let cells: String = cells.into_iter().map(|cell| format!("{cell:>CELL_WIDTH$}")).collect();
        println!("{name:<NAME_WIDTH$}{cells}");
    }

    /// Each figure comes with its number of decimals. One that is not a number was not measured.
    pub fn figures(&mut self, name: &str, figures: impl IntoIterator<Item = (f64, usize)>) {
        let cell = |(figure, decimals): (f64, usize)| match figure.is_nan() {
            true => "-".into(),
            false => format!("{figure:.decimals$}"),
        };
        self.row(name, figures.into_iter().map(cell));
    }
}

pub fn geometric_mean(ratios: &[f64]) -> f64 {
    (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp()
}
