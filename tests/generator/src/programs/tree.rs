//! Source text that remembers which parts can be simplified.

#[derive(Clone, Default)]
pub struct Tree {
    pub parts: Vec<Part>,
    /// What may stand in its place: nothing for a statement, and a constant for an expression.
    pub simplest: Option<String>,
    /// The variable that it declares, which must be unused before it can go.
    pub declares: Option<String>,
}

#[derive(Clone)]
pub enum Part {
    Text(String),
    Tree(Tree),
}

impl Tree {
    pub fn of(text: impl Into<String>) -> Self {
        Self { parts: vec![Part::Text(text.into())], ..Self::default() }
    }

    pub fn text(mut self, text: impl Into<String>) -> Self {
        self.parts.push(Part::Text(text.into()));
        self
    }

    pub fn child(mut self, tree: Tree) -> Self {
        self.parts.push(Part::Tree(tree));
        self
    }

    pub fn or(self, simplest: impl Into<String>) -> Self {
        Self { simplest: Some(simplest.into()), ..self }
    }

    pub fn source(&self) -> String {
        let source = |part: &Part| match part {
            Part::Text(text) => text.clone(),
            Part::Tree(tree) => tree.source(),
        };
        self.parts.iter().map(source).collect()
    }

    /// Each tree that has one part at its simplest, outer parts first. `whole` is the case's source.
    pub fn simpler(&self, whole: &str) -> Vec<Tree> {
        let words = || whole.split(|c: char| !c.is_alphanumeric());
        let is_needed = |name: &String| words().filter(|word| word == name).count() > 1;
        let mut trees = Vec::new();
        if !self.declares.as_ref().is_some_and(is_needed) {
            trees.extend(self.simplest.iter().filter(|text| **text != self.source()).map(Self::of));
        }
        for (index, part) in self.parts.iter().enumerate().rev() {
            let Part::Tree(child) = part else { continue };
            for simpler in child.simpler(whole) {
                let mut tree = self.clone();
                tree.parts[index] = Part::Tree(simpler);
                trees.push(tree);
            }
        }
        trees
    }
}
