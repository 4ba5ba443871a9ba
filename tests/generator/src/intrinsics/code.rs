//! The code of a chain, and the ways to make it simpler.

use super::catalog::Type;

#[derive(Clone)]
pub enum Code {
    Block(Vec<Code>),
    /// Each `$` in the template is one of the parts. An expression has a type.
    Text {
        template: String,
        parts: Vec<Code>,
        ty: Option<Type>,
    },
}

impl Code {
    pub fn expression(ty: Type, template: impl Into<String>, parts: Vec<Code>) -> Code {
        Code::Text { template: template.into(), parts, ty: Some(ty) }
    }

    pub fn statement(template: impl Into<String>, parts: Vec<Code>) -> Code {
        Code::Text { template: template.into(), parts, ty: None }
    }

    /// The statement that adds a value to the checksum.
    pub fn observed(self) -> Code {
        Code::statement("observe($);\n", vec![self])
    }

    pub fn ty(&self) -> Option<Type> {
        if let Code::Text { ty, .. } = self { *ty } else { None }
    }

    pub fn source(&self) -> String {
        match self {
            Code::Block(statements) => statements.iter().map(Code::source).collect(),
            Code::Text { template, parts, .. } => {
                let mut parts = parts.iter().map(Code::source);
                let fill = |text: &str| text.to_owned() + &parts.next().unwrap_or_default();
                template.split('$').map(fill).collect()
            }
        }
    }

    /// The code that is one step simpler, the largest steps first.
    pub fn simpler(&self) -> Vec<Code> {
        let (mut all, parts) = match self {
            Code::Block(statements) => (without_runs(statements).collect(), statements),
            Code::Text { parts, ty: None, .. } => {
                let alone = |part: &Code| match part {
                    Code::Block(_) => vec![part.clone()],
                    Code::Text { parts, .. } => {
                        parts.iter().chain([part]).cloned().map(Code::observed).collect()
                    }
                };
                let others = parts.iter().flat_map(alone);
                (others.filter(|other| other.source() != self.source()).collect(), parts)
            }
            Code::Text { parts, .. } if parts.is_empty() => return Vec::new(),
            Code::Text { parts, ty: Some(ty), .. } => {
                let loaded = Code::expression(*ty, format!("load::<{ty}>(m, 0)"), Vec::new());
                let alike = parts.iter().filter(|part| part.ty() == Some(*ty)).cloned();
                (Vec::from_iter([loaded].into_iter().chain(alike)), parts)
            }
        };
        for (index, part) in parts.iter().enumerate() {
            for simpler in part.simpler() {
                let mut whole = self.clone();
                let (Code::Block(parts) | Code::Text { parts, .. }) = &mut whole;
                parts[index] = simpler;
                all.push(whole);
            }
        }
        all
    }
}

/// The block without each half, then without each quarter, and so on down to single statements.
fn without_runs(statements: &[Code]) -> impl Iterator<Item = Code> {
    let count = statements.len();
    let halve = |&length: &usize| (length > 1).then_some(length.div_ceil(2));
    std::iter::successors(Some(count.div_ceil(2).max(1)), halve).flat_map(move |length| {
        (0..count).step_by(length).map(move |start| {
            Code::Block([&statements[..start], &statements[count.min(start + length)..]].concat())
        })
    })
}
