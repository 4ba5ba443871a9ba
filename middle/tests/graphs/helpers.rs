//! What the runtime's arithmetic helpers compute, by their documented names. It is written apart
//! from legalisation's choice of helpers, so that it can judge that.

use brine_middle::{FloatCond, Helper, Op, Rounding, Type};

pub struct Meaning {
    pub op: Op,
    /// That of a second result.
    pub second: Option<Op>,
    pub from: Type,
    pub to: Type,
    /// What a comparison returns.
    pub if_true: i32,
    pub if_false: i32,
}

/// `None` for a helper that is no operator, or whose types have more than 64 bits.
pub fn meaning(helper: Helper) -> Option<Meaning> {
    use {FloatCond::*, Op::*};
    let plain =
        |op, from, to| Some(Meaning { op, second: None, from, to, if_true: 0, if_false: 0 });
    let Some(name) = helper.name().strip_prefix("__") else {
        let name = helper.name();
        let (stem, ty) = name.strip_suffix('f').map_or((name, Type::F64), |it| (it, Type::F32));
        let op = match stem {
            "sqrt" => Sqrt,
            "fma" => MulAdd,
            "floor" => Round(Rounding::Floor),
            "ceil" => Round(Rounding::Ceil),
            "trunc" => Round(Rounding::TowardZero),
            "rint" => Round(Rounding::TiesToEven),
            _ => return None,
        };
        return plain(op, ty, ty);
    };
    if let Some(name) = name.strip_prefix("aeabi_") {
        return meaning_on_arm(name);
    }
    let (stem, last) = strip_mode(name.trim_end_matches(['2', '3']))?;
    let on_one_type = |op| plain(op, last, last);
    let comparison = |cond, if_true, if_false| {
        Some(Meaning { op: FCmp(cond), second: None, from: last, to: Type::I32, if_true, if_false })
    };
    match (stem, last.is_float()) {
        ("mul", false) => on_one_type(Mul),
        ("div", false) => on_one_type(SDiv),
        ("udiv", false) => on_one_type(UDiv),
        ("mod", false) => on_one_type(SRem),
        ("umod", false) => on_one_type(URem),
        ("add", true) => on_one_type(FAdd),
        ("sub", true) => on_one_type(FSub),
        ("mul", true) => on_one_type(FMul),
        ("div", true) => on_one_type(FDiv),
        ("eq", true) => comparison(OEq, 0, 1),
        ("gt", true) => comparison(OGt, 1, 0),
        ("ge", true) => comparison(OGe, 0, -1),
        ("lt", true) => comparison(OLt, -1, 0),
        ("le", true) => comparison(OLe, 0, 1),
        ("unord", true) => comparison(Unordered, 1, 0),
        _ => {
            let (stem, first) = strip_mode(stem)?;
            let op = match stem {
                "fix" => FloatToSigned,
                "fixuns" => FloatToUnsigned,
                "float" => SignedToFloat,
                "floatun" => UnsignedToFloat,
                "extend" | "trunc" => FloatToFloat,
                _ => return None,
            };
            plain(op, first, last)
        }
    }
}

/// Of those that only Arm's run-time ABI has.
fn meaning_on_arm(name: &str) -> Option<Meaning> {
    use {FloatCond::*, Op::*};
    let division = |op, second, ty| (op, Some(second), ty, ty);
    let (op, second, from, to) = match name {
        "uidivmod" => division(UDiv, URem, Type::I32),
        "idivmod" => division(SDiv, SRem, Type::I32),
        "uldivmod" => division(UDiv, URem, Type::I64),
        "ldivmod" => division(SDiv, SRem, Type::I64),
        _ => {
            let (letter, relation) = name.split_once("cmp")?;
            let conds = [("eq", OEq), ("gt", OGt), ("ge", OGe), ("lt", OLt), ("le", OLe)];
            let cond = conds.into_iter().find(|it| it.0 == relation)?.1;
            (FCmp(cond), None, if letter == "f" { Type::F32 } else { Type::F64 }, Type::I32)
        }
    };
    Some(Meaning { op, second, from, to, if_true: 1, if_false: 0 })
}

fn strip_mode(name: &str) -> Option<(&str, Type)> {
    let modes = [("si", Type::I32), ("di", Type::I64), ("sf", Type::F32), ("df", Type::F64)];
    modes.into_iter().find_map(|(mode, ty)| Some((name.strip_suffix(mode)?, ty)))
}
