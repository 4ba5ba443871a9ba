//! Scripts that stand in for a library, such as glibc's `libc.so`:
//!
//! ```text
//! GROUP ( /lib/libc.so.6 libc_nonshared.a AS_NEEDED ( /lib64/ld-linux-x86-64.so.2 ) )
//! ```

use super::{Token, Tokens};
use crate::Result;
use crate::link_line::{Input, InputMode, InputName};

/// The inputs that the script names. `mode` is that of the script itself.
pub fn parse(text: &str, mode: InputMode) -> Result<Vec<Input>> {
    let mut tokens = Tokens::new(text, "(),;");
    let mut inputs = Vec::new();
    loop {
        match tokens.next()? {
            Token::End => return Ok(inputs),
            Token::Mark(';') => {}
            Token::Word("GROUP" | "INPUT") => inputs.extend(list(&mut tokens, mode)?),
            Token::Word("OUTPUT_FORMAT" | "OUTPUT_ARCH") => _ = list(&mut tokens, mode)?,
            _ => return Err(tokens.error("an object, a library, or a script of GROUP and INPUT")),
        }
    }
}

fn list(tokens: &mut Tokens<'_>, outer: InputMode) -> Result<Vec<Input>> {
    tokens.expect('(')?;
    let mut inputs = Vec::new();
    let mut as_needed = false;
    loop {
        let mode = InputMode { as_needed: outer.as_needed || as_needed, ..outer };
        match tokens.next()? {
            Token::Mark(')') if as_needed => as_needed = false,
            Token::Mark(')') => return Ok(inputs),
            Token::Mark(',') => {}
            Token::Word("AS_NEEDED") if !as_needed => {
                tokens.expect('(')?;
                as_needed = true;
            }
            Token::Word(word) | Token::Quoted(word) => {
                let name = match word.strip_prefix("-l") {
                    Some(library) => InputName::Library(library.into()),
                    None => InputName::Path(word.into()),
                };
                inputs.push(Input { name, mode });
            }
            _ => return Err(tokens.error("a file name or `)`")),
        }
    }
}
