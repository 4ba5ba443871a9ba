//! Why an operation cannot be built.

pub type Result<T> = std::result::Result<T, Box<Error>>;

#[derive(Debug)]
pub enum Error {
    /// The operands do not suit the operation, as a whole sentence says.
    IllTyped(&'static str),
    /// The operation is valid, but has no expansion. The text names it.
    Unsupported(String),
}

macro_rules! ill_typed {
    ($message:literal) => {
        Box::new($crate::legalize::types::Error::IllTyped($message))
    };
}

macro_rules! ensure {
    ($condition:expr, $message:literal $(,)?) => {
        if !$condition {
            return Err($crate::legalize::types::error::ill_typed!($message));
        }
    };
}

macro_rules! unsupported {
    ($($message:tt)*) => {
        Box::new($crate::legalize::types::Error::Unsupported(format!($($message)*)))
    };
}

pub(super) use {ensure, ill_typed, unsupported};
