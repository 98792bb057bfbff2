//! Respells the textual IR of a rustc with LLVM 23 for LLVM 22, which reads neither that text nor its bitcode.
//!
//! Text that LLVM 22 reads keeps its meaning, and every line keeps its number.

use rustc_apfloat::Float;
use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single, X87DoubleExtended};

/// Features of x86 that LLVM 22 lacks. It prints a line for each mention of one.
const NEW_FEATURES: [&str; 2] = ["avx512bmm", "jmpabs"];

/// The text for LLVM 22, if `source` is textual IR from rustc.
pub fn respell(source: &[u8]) -> Option<String> {
    let mut rest = str::from_utf8(source).ok().filter(|text| text.contains("!{!\"rustc version "))?;
    // A constant follows its type, or another operand of that type.
    let (mut text, mut float_type) = (String::with_capacity(rest.len()), "");
    while !rest.is_empty() {
        let token;
        (token, rest) = rest.split_at(token_length(rest));
        if matches!(token, "half" | "bfloat" | "float" | "double" | "x86_fp80" | "fp128") {
            float_type = token;
        } else if token == "\n" {
            float_type = "";
        }
        if token == "target_mem:"
            && let Some(end) = rest.find(')')
        {
            // This stands for both of the target's kinds of memory, and is the last in its list.
            text += &format!("target_mem0:{}, target_mem1:", &rest[..end]);
        } else if text.ends_with("\"target-features\"=") {
            let is_known = |feature: &&str| NEW_FEATURES.iter().all(|new| feature.get(1..) != Some(new));
            let known: Vec<_> = token.trim_matches('"').split(',').filter(is_known).collect();
            text += &format!("\"{}\"", known.join(","));
        } else {
            text += constant(float_type, token).as_deref().unwrap_or(token);
        }
    }
    Some(text)
}

/// The length of the string, comment, word or single character that `text` starts with.
fn token_length(text: &str) -> usize {
    let is_in_word = |letter: char| letter.is_ascii_alphanumeric() || "+-._$%@!#:".contains(letter);
    let length = match text.chars().next() {
        Some('"') => text[1..].find('"').map(|at| at + 2),
        Some(';') => text.find('\n'),
        _ if ["+nan(", "-nan(", "+snan(", "-snan("].iter().any(|start| text.starts_with(start)) => {
            text.find(')').map(|at| at + 1)
        }
        Some(first) if !is_in_word(first) => Some(first.len_utf8()),
        _ => text.find(|letter| !is_in_word(letter)),
    };
    length.unwrap_or(text.len())
}

/// A floating-point literal as a cast of its bits, which the parser folds.
fn constant(float_type: &str, token: &str) -> Option<String> {
    let (width, bits) = match float_type {
        "half" => bits::<Half>(token),
        "bfloat" => bits::<BFloat>(token),
        "float" => bits::<Single>(token),
        "double" => bits::<Double>(token),
        "x86_fp80" => bits::<X87DoubleExtended>(token),
        "fp128" => bits::<Quad>(token),
        _ => None,
    }?;
    Some(format!("bitcast (i{width} {bits} to {float_type})"))
}

/// The width and bits of a literal in one of LLVM 23's forms. A decimal is rounded to its type.
fn bits<F: Float>(token: &str) -> Option<(usize, u128)> {
    let hexadecimal = |digits| u128::from_str_radix(digits, 16).ok();
    if let Some(digits) = token.strip_prefix("f0x") {
        return Some((F::BITS, hexadecimal(digits)?));
    }
    let size = token.strip_prefix(['+', '-']).unwrap_or(token);
    let value = match size.strip_suffix(')').and_then(|call| call.split_once("(0x")) {
        Some(("nan", payload)) => F::qnan(Some(hexadecimal(payload)?)),
        Some(("snan", payload)) => F::snan(Some(hexadecimal(payload)?)),
        _ if token == "+inf" || token == "-inf" => F::INFINITY,
        _ if token == "+qnan" || token == "-qnan" => F::qnan(None),
        _ if size.starts_with(|first: char| first.is_ascii_digit()) && size.contains('.') => size.parse().ok()?,
        _ => return None,
    };
    Some((F::BITS, if token.starts_with('-') { -value } else { value }.to_bits()))
}

#[cfg(test)]
mod tests {
    use super::respell;

    const IDENT: &str = "!0 = !{!\"rustc version 1.100.1\"}\n";

    fn respelled(line: &str) -> String {
        respell(format!("{IDENT}{line}").as_bytes()).unwrap()[IDENT.len()..].into()
    }

    #[test]
    fn each_literal_keeps_its_bits() {
        let singles = [
            ("1.000000e-01", 0.1f32.to_bits()),
            ("-0.000000e+00", 1 << 31),
            ("1.401300e-45", 1),
            ("f0x3EAAAAAB", 0x3EAA_AAAB),
            ("-inf", 0xFF80_0000),
            ("+qnan", 0x7FC0_0000),
            ("+nan(0x123)", 0x7FC0_0123),
            ("-snan(0x1)", 0xFF80_0001),
        ];
        for (literal, bits) in singles {
            let wanted = format!("fmul float %x, bitcast (i32 {bits} to float), !dbg !4");
            assert_eq!(respelled(&format!("fmul float %x, {literal}, !dbg !4")), wanted);
        }
        let both = "(double bitcast (i64 1 to double), half bitcast (i16 15360 to half))";
        assert_eq!(respelled("(double 4.940660e-324, half 1.000000e+00)"), both);
    }

    #[test]
    fn attributes_name_only_what_llvm_22_has() {
        assert_eq!(
            respelled(r#"{ memory(read, target_mem: none) "target-features"="-jmpabs,+avx,+avx512bmm,-xop" }"#),
            r#"{ memory(read, target_mem0: none, target_mem1: none) "target-features"="+avx,-xop" }"#
        );
    }

    #[test]
    fn names_strings_and_comments_stay() {
        let text = "1.5: ; float 0.1 \"\n%a.1 = call float @f0x1(float %0.5, float 0x3FB99999A0000000, i8 -1)\n\
                    @é = constant [9 x i8] c\"float 0.1\"";
        assert_eq!(respelled(text), text);
        assert_eq!(respell(b"ret float 0.5"), None);
    }
}
