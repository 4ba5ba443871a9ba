//! Selection for inline assembly.

use brine_middle::NodeId;

use crate::select::Selector;
use crate::{Error, Result};

pub fn select(_selector: &mut Selector, _node: NodeId) -> Result<()> {
    Err(Error::unsupported("inline assembly"))
}
