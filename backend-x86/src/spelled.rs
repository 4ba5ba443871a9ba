//! Intrinsics that become inline assembly: those of extensions that few processors have.
//!
//! The assembler then knows their encodings, and constraints say what the selector's table cannot,
//! such as that a result must not share a register with an operand. In return they are never
//! shared or hoisted.

use brine_middle::{Builder, InlineAsm, NodeId, Op, Type, Values};
use std::sync::Arc;

/// One instruction each. A name lacks `llvm.x86.`, `avx512fp16.` and a final vector length. Its
/// mnemonic is what is left without `mask`, `round` and the dots, unless one follows a `=`.
///
/// The letters say what each argument is for. Those at the end may be absent.
///
/// - `x`: the next source, `p`: the address of one, and `i`: the immediate
/// - `d`: the old value of the result
/// - `k`: a mask of the lanes to compute, and `z`: one under which the others become zero
/// - `r`: the rounding mode, and `e`: whether to suppress exceptions
#[rustfmt::skip]
const INSTRUCTIONS: &[(&str, &str)] = &[
    ("xxr", "add.ph sub.ph mul.ph div.ph vcvtsi2sh vcvtusi2sh vcvtsi642sh=vcvtsi2sh vcvtusi642sh=vcvtusi2sh"),
    ("xxe", "max.ph min.ph"),
    ("xr", "sqrt.ph vcvtsh2si32=vcvtsh2si vcvtsh2si64=vcvtsh2si vcvtsh2usi32=vcvtsh2usi vcvtsh2usi64=vcvtsh2usi
        sitofp.round.v8f16.v8i16=vcvtw2ph sitofp.round.v16f16.v16i16=vcvtw2ph sitofp.round.v32f16.v32i16=vcvtw2ph
        uitofp.round.v8f16.v8i16=vcvtuw2ph uitofp.round.v16f16.v16i16=vcvtuw2ph uitofp.round.v32f16.v32i16=vcvtuw2ph
        sitofp.round.v8f16.v8i32=vcvtdq2ph sitofp.round.v16f16.v16i32=vcvtdq2ph sitofp.round.v8f16.v8i64=vcvtqq2ph
        uitofp.round.v8f16.v8i32=vcvtudq2ph uitofp.round.v16f16.v16i32=vcvtudq2ph uitofp.round.v8f16.v8i64=vcvtuqq2ph"),
    ("xe", "vcvttsh2si32=vcvttsh2si vcvttsh2si64=vcvttsh2si vcvttsh2usi32=vcvttsh2usi vcvttsh2usi64=vcvttsh2usi"),
    ("dxxr", "vfmadd.ph=vfmadd213ph vfmadd.f16=vfmadd213sh vfmaddsub.ph=vfmaddsub213ph"),
    ("xxdkr", "mask.add.sh.round mask.sub.sh.round mask.mul.sh.round mask.div.sh.round mask.sqrt.sh
        mask.rcp.sh mask.rsqrt.sh mask.scalef.ph mask.scalef.sh mask.vcvtss2sh.round mask.vcvtsd2sh.round
        mask.vfmul.cph mask.vfmul.csh mask.vfcmul.cph mask.vfcmul.csh
        mask.vfmadd.cph mask.vfmadd.csh mask.vfcmadd.cph mask.vfcmadd.csh"),
    ("xxdzr", "maskz.vfmadd.cph maskz.vfmadd.csh maskz.vfcmadd.cph maskz.vfcmadd.csh"),
    ("xxdke", "mask.max.sh.round mask.min.sh.round mask.getexp.sh mask.vcvtsh2ss.round mask.vcvtsh2sd.round"),
    ("xdkr", "mask.rcp.ph mask.rsqrt.ph mask.vcvtdq2ph mask.vcvtudq2ph mask.vcvtqq2ph mask.vcvtuqq2ph
        mask.vcvtps2phx mask.vcvtpd2ph mask.vcvtph2w mask.vcvtph2uw mask.vcvtph2dq mask.vcvtph2udq
        mask.vcvtph2qq mask.vcvtph2uqq"),
    ("xdke", "mask.getexp.ph mask.vcvttph2w mask.vcvttph2uw mask.vcvttph2dq mask.vcvttph2udq
        mask.vcvttph2qq mask.vcvttph2uqq mask.vcvtph2psx mask.vcvtph2pd"),
    ("xidke", "mask.getmant.ph mask.rndscale.ph mask.reduce.ph"),
    ("xxidke", "mask.getmant.sh"),
    ("xxdkie", "mask.rndscale.sh mask.reduce.sh"),
    ("p", "vbcstnebf162ps vbcstnesh2ps vcvtneebf162ps vcvtneeph2ps vcvtneobf162ps vcvtneoph2ps"),
];

/// As [`INSTRUCTIONS`], for those whose result is a mask.
const TO_MASK: &[(&str, &str)] =
    &[("xxike", "mask.cmp.sh"), ("xxie", "vcomi.sh=vcmpsh"), ("xik", "mask.fpclass.sh")];

/// Names, with a template in which `@` is the name, and constraints.
#[rustfmt::skip]
const TEMPLATES: &[(&str, &str, &str)] = &[
    ("llvm.debugtrap", "int3", ""),
    ("xbegin", "mov eax, -1\nxbegin 2f\n2:", "={ax}"),
    ("xend", "xend", ""),
    ("xabort", "xabort $0", "i"),
    ("xtest", "xor ${0:k}, ${0:k}\nxtest\nsetnz ${0:b}", "=r"),
    ("loadiwkey", "@ $1, $2", "{xmm0},x,x,{ax}"),
    ("encodekey128", "@ ${0:k}, ${7:k}", "=r,={xmm0},={xmm1},={xmm2},={xmm4},={xmm5},={xmm6},r,{xmm0}"),
    ("encodekey256", "@ ${0:k}, ${8:k}", "=r,={xmm0},={xmm1},={xmm2},={xmm3},={xmm4},={xmm5},={xmm6},r,{xmm0},{xmm1}"),
    ("aesenc128kl aesdec128kl aesenc256kl aesdec256kl", "@ $1, [${3:q}]\nsete ${0:b}", "=r,=x,1,r"),
    ("aesencwide128kl aesdecwide128kl aesencwide256kl aesdecwide256kl", "@ [${9:q}]\nsete ${0:b}",
        "=r,={xmm0},={xmm1},={xmm2},={xmm3},={xmm4},={xmm5},={xmm6},={xmm7},\
         r,{xmm0},{xmm1},{xmm2},{xmm3},{xmm4},{xmm5},{xmm6},{xmm7}"),
];

/// The bit of a rounding argument that asks for more than the current mode.
const NO_EXCEPTIONS: u64 = 8;

pub fn expand(
    b: &mut Builder,
    name: &str,
    arguments: &[NodeId],
    results: &[Type],
) -> Option<Values> {
    let prefixes = ["llvm.x86.avx512fp16.", "llvm.x86.avx512.", "llvm.x86."];
    let name = prefixes.iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(name);
    let (template, constraints, inputs) =
        match TEMPLATES.iter().find(|row| row.0.split(' ').any(|known| known == name)) {
            Some(&(_, text, constraints)) => {
                (text.replace('@', name), constraints.into(), arguments.into())
            }
            None => instruction(b, name, arguments, *results.first()?)?,
        };
    let asm = b.add_asm(Arc::new(InlineAsm {
        template,
        constraints,
        results: results.to_vec(),
        intel_syntax: true,
        align_stack: false,
        may_unwind: false,
        features: String::new(),
        scope: 0,
    }));
    Some(b.effect(Op::Asm(asm), &inputs, results))
}

/// The template, the constraints and the inputs.
fn instruction(
    b: &Builder,
    name: &str,
    arguments: &[NodeId],
    result: Type,
) -> Option<(String, String, Values)> {
    let stem = ["128", "256", "512"].iter().find_map(|length| name.strip_suffix(length));
    let stem = stem.map_or(name, |stem| stem.trim_end_matches('.'));
    let to_mask = find(TO_MASK, stem);
    let (mut text, mut constraints) = match (&to_mask, result.is_int()) {
        (Some(_), _) => ("$0".to_owned(), "=^Yk".to_owned()),
        (None, true) => (register(0, result), "=r".to_owned()),
        // The complex products refuse to overwrite an operand.
        (None, false) => (register(0, result), "=&x".to_owned()),
    };
    let (mnemonic, roles) = to_mask.or_else(|| find(INSTRUCTIONS, stem))?;
    let (mut sources, mut rounding, mut immediate) = (Vec::new(), None, None);
    let (mut inputs, mut ends_with_integer) = (Values::new(), false);
    for (role, &argument) in roles.chars().zip(arguments) {
        let (number, ty) = (inputs.len() + 1, b.ty(argument));
        let constraint = match role {
            'x' => {
                sources.push(register(number, ty));
                ends_with_integer = ty.is_int();
                if ty.is_int() { "r" } else { "x" }
            }
            'p' => {
                sources.push(format!("[{}]", register(number, ty)));
                "r"
            }
            'd' => "0",
            'k' | 'z' if b.as_signed_const(argument) == Some(-1) => continue,
            'k' | 'z' => {
                text += &format!(" {{${number}}}{}", if role == 'z' { " {z}" } else { "" });
                "^Yk"
            }
            'i' => {
                immediate = Some((b.as_const(argument)? as u8).to_string());
                continue;
            }
            _ => {
                let mode = b.as_const(argument)?;
                let direction = ["rn-", "rd-", "ru-", "rz-"][mode as usize & 3];
                let direction = if role == 'r' { direction } else { "" };
                rounding = (mode & NO_EXCEPTIONS != 0).then(|| format!("{{{direction}sae}}"));
                continue;
            }
        };
        constraints += &format!(",{constraint}");
        inputs.push(argument);
    }
    // The mode follows the last vector register.
    let place = sources.len() - usize::from(ends_with_integer);
    sources.splice(place..place, rounding);
    sources.extend(immediate);
    Some((format!("{mnemonic} {text}, {}", sources.join(", ")), constraints, inputs))
}

/// The mnemonic and the roles.
fn find(table: &[(&'static str, &str)], name: &str) -> Option<(String, &'static str)> {
    let mut rows = table
        .iter()
        .flat_map(|&(roles, row)| row.split_whitespace().map(move |entry| (roles, entry)));
    let (roles, entry) = rows.find(|row| row.1.split('=').next() == Some(name))?;
    let parts = entry.rsplit('=').next()?.split('.');
    let mnemonic: String =
        parts.filter(|part| !matches!(*part, "mask" | "maskz" | "round")).collect();
    Some((format!("v{}", mnemonic.trim_start_matches('v')), roles))
}

/// An operand's placeholder, with the modifier for a register that fits `ty`.
fn register(number: usize, ty: Type) -> String {
    let modifier = match (ty.is_int(), ty.bytes()) {
        (true, 8) => 'q',
        (true, _) => 'k',
        (false, 64) => 'g',
        (false, 32) => 't',
        (false, _) => 'x',
    };
    format!("${{{number}:{modifier}}}")
}
